"""A random search over the space of a W&B sweep file, with no account."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from scipy import stats
from sklearn.model_selection import ParameterSampler

from hierembed.explore.runs import read_metrics
from hierembed.io.errors import InputError
from hierembed.training.command.job import Outcome
from hierembed.training.naming import key_of

_MOST_TRIALS = 10_000
_DISTRIBUTIONS = {
    "log_uniform_values": stats.loguniform,
    "uniform": lambda low, high: stats.uniform(low, high - low),
    "int_uniform": lambda low, high: stats.randint(low, high + 1),
}


def draw_trials(sweep_file: Path, count: int, fixed: Collection[str] = ()) -> list[list[str]]:
    """The overrides of `count` trials, always the same ones. Settings in `fixed` are not searched."""
    if not 1 <= count <= _MOST_TRIALS:
        raise InputError(f"--search takes 1 to {_MOST_TRIALS:,} trials, not {count:,}")
    try:
        parameters = yaml.safe_load(sweep_file.read_text("utf-8"))["parameters"]
        space = {name: _choices(each) for name, each in parameters.items() if name not in fixed}
        sampler = ParameterSampler(space, count, random_state=0)
        drawn = list(ParameterSampler(space, len(sampler), random_state=0))  # a small grid has fewer
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"{sweep_file}: each of `parameters` needs `value`, `values`, or `min`, `max` and a `distribution` "
            f"among {', '.join(_DISTRIBUTIONS)} ({error!r})"
        ) from error
    trials = dict.fromkeys(tuple(f"{name}={_text(value)}" for name, value in trial.items()) for trial in drawn)
    return [list(trial) for trial in trials]


def rank_trials(outcomes: Sequence[Outcome]) -> str:
    """The trials by mean validation loss over their seeds. Test scores play no part in the choice."""
    settings = [{key_of(each): each.partition("=")[2] for each in outcome.overrides} for outcome in outcomes]
    table = pd.DataFrame(settings).drop(columns="seed", errors="ignore")
    searched = [name for name in table if table[name].nunique() > 1] or list(table)
    metrics = [read_metrics(outcome.folder) for outcome in outcomes]
    losses = pd.Series([each["val_loss"] for each in metrics], dtype=float)
    ranked = losses.groupby([table[name] for name in searched]).agg(val_loss="mean", runs="size")
    ranked = ranked.sort_values("val_loss").reset_index()
    best = " ".join(f"'{name}={ranked[name][0]}'" for name in searched)
    title = f"Trials on {metrics[0]['city']}{' (simulated)' * metrics[0]['simulated']}, best first"
    return f"{title}\n{ranked.to_string(index=False, float_format='{:.4f}'.format)}\n\nBest: {best}"


def _choices(parameter: dict[str, Any]) -> Any:
    if "value" in parameter:
        return [parameter["value"]]
    if "values" in parameter:
        return list(parameter["values"])
    ends = parameter["min"], parameter["max"]
    usual = "int_uniform" if all(isinstance(end, int) for end in ends) else "uniform"
    return _DISTRIBUTIONS[parameter.get("distribution", usual)](*map(float, ends))


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return json.dumps(value, separators=(",", ":")) if value is None or isinstance(value, list) else str(value)
