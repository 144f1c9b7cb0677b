"""Scores as text for a terminal."""

from typing import Any

import pandas as pd

_SHOWN = ["acc_at_1", "acc_at_5", "acc_at_10", "mrr", "ndcg_at_10"]
_VARIANTS = {
    "returns": "returns to own places",
    "new_places": "places new to the person",
    "time_given": "with the time given",
    "current_session_only": "seeing only the session",
}


def scores_as_text(scores: dict[str, Any], name: str) -> str:
    """Lay scores out as a table.

    Args:
        scores: What `Answers.all_scores` gives.
        name: What to call the model.

    Returns:
        The text.
    """
    rows = {name: scores, **{f"  {title}": scores[key] for key, title in _VARIANTS.items() if scores.get(key)}}
    rows |= {f"({rule})": each | {"targets": scores["targets"]} for rule, each in scores["baselines"].items()}
    table = pd.DataFrame({title: pd.Series(row) for title, row in rows.items()}).T[["targets", *_SHOWN]]
    lines = [
        table.infer_objects().astype({"targets": int}).to_string(float_format="{:.3f}".format),
        "The rows in brackets are baselines.",
    ]
    if interval := scores["intervals"]["acc_at_1"]:
        lines.append("With other people, acc_at_1 would lie between {:.3f} and {:.3f} (95%).".format(*interval))
    lines.append(f"The first guess's probability is off by {scores['calibration_error']:.3f} on average.")
    if forecast := scores.get("forecast"):
        lines.append(f"\nAs forecasts:\n{pd.DataFrame(forecast).T.to_string(float_format='{:.3f}'.format)}\n")
    loss = "" if scores["loss"] is None else f"; the loss on the others is {scores['loss']:.4f}"
    return "\n".join([*lines, f"{scores['unknown_target_share']:.1%} of the targets were unseen in training{loss}."])
