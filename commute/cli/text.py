"""What the commands print."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from commute import Evaluation, Results, Roads


def roads(network: Roads, source: Path) -> str:
    """Describe the roads that were read.

    Args:
        network: The roads.
        source: Their file.
    """
    return f"Read roads from {source}\n{network.summary()}"


def outcome(results: Results) -> str:
    """Say what was read, and what became of everybody.

    Args:
        results: A results folder.
    """
    import numpy as np

    statuses = results.people["status"].value_counts()
    routed, modes = statuses.get("ok", 0), results.people["mode"].value_counts()
    return "\n".join(
        [
            *(ledger.summary() for ledger in results.ledgers.values()),
            *results.of_people(np.arange(0)).fit.get("notes", []),
            f"Routed {routed:,} of {statuses.sum():,} people by the {results.run['method']} method",
            *(f"  {mode:8} {count:,}" for mode, count in modes.items() if count),
            *(f"  no route {count:,}: {status}" for status, count in statuses.items() if count and status != "ok"),
        ]
    )


def scores(evaluation: Evaluation) -> str:
    """Describe the scores of a run.

    Args:
        evaluation: From `evaluate`.
    """
    summary = evaluation.summary
    label = " (simulated data)" * summary["simulated"]
    lines = [f"Routed {summary['routed']:,} of {summary['people']:,} people by the {summary['method']} method{label}"]

    def shortest(name: str, digits: int) -> str:
        return f"; shortest path {summary[f'shortest_{name}']:.{digits}f}" if f"shortest_{name}" in summary else ""

    if "path_score" in summary:
        towers = f"{summary['path_score']:.1f} own towers within 300 m"
        lines.append(f"  path score  {towers}{shortest('path_score', 1)} (it favours longer routes)")
    if "f1" in summary:
        lines += [
            f"  precision   {summary['precision']:.3f}",
            f"  recall      {summary['recall']:.3f}",
            f"  F1          {summary['f1']:.3f} ± {summary['f1_stderr']:.3f} over {summary['people_in_truth']:,} known "
            f"routes{shortest('f1', 3)}",
        ]
    if strangers := summary.get("truth_not_in_records"):
        lines.append(f"  {strangers:,} of the known routes have a user_id that is not in the records, and score 0")
    if len(curve := evaluation.curve):
        lines += [f"By days of data, for {curve['people'].iloc[0]:,} people:", table_text(curve.drop(columns="people"))]
    return "\n".join(lines)


def table_text(frame: pd.DataFrame) -> str:
    """Return a table as indented text, without any control characters that its cells hold.

    Args:
        frame: The table.
    """
    printable = frame.replace(r"[\x00-\x1f\x7f-\x9f]", " ", regex=True)
    return "\n".join(
        f"  {line}" for line in printable.to_string(index=False, float_format="{:.2f}".format).splitlines()
    )
