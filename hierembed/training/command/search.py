"""A random search over the space of a W&B sweep file, with no account."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf
from scipy import stats
from sklearn.model_selection import ParameterSampler

from hierembed.config.compose import CONF
from hierembed.config.overrides import key_of
from hierembed.explore.runs import read_metrics
from hierembed.io.errors import InputError
from hierembed.training.command.city import digest
from hierembed.training.command.job import Outcome

_MOST_TRIALS = 10_000
_TRIALS: dict[str, dict[str, Any]] = {}  # the settings of those drawn, by their names in the group
_DISTRIBUTIONS = {
    "log_uniform_values": stats.loguniform,
    "uniform": lambda low, high: stats.uniform(low, high - low),
    "int_uniform": lambda low, high: stats.randint(low, high + 1),
}


def trial_overrides(sweep_file: Path, count: int, given: Sequence[str]) -> list[str]:
    """Draw trials, store each with Hydra as a choice of the group `trial`, and return the override that sweeps them.

    Unlike Optuna's sweeper, this crosses each trial with the seeds, and finds finished trials again.

    Args:
        sweep_file: A W&B sweep file, whose `parameters` are the space.
        count: How many trials to draw. The first ones are always the same.
        given: The command line's overrides, whose settings are not searched.

    Raises:
        InputError: The count or the file cannot be used.
    """
    names = []
    for trial in draw_trials(sweep_file, count, set(map(key_of, given))):
        groups = {name: value for name, value in trial.items() if (CONF / name).is_dir()}
        node = OmegaConf.create(
            {"defaults": [*({f"override /{name}": each} for name, each in groups.items()), "_self_"]}
        )
        for name in trial.keys() - groups.keys():
            OmegaConf.update(node, name, trial[name])
        names.append(f"t{digest(trial)}")
        _TRIALS[names[-1]] = trial
        ConfigStore.instance().store(names[-1], node, group="trial", package="_global_")
    return [f"trial={','.join(dict.fromkeys(names))}"]


def draw_trials(sweep_file: Path, count: int, fixed: Collection[str] = ()) -> list[dict[str, Any]]:
    """Draw the settings of some trials, always the same ones.

    Args:
        sweep_file: A W&B sweep file, whose `parameters` are the space.
        count: How many trials to draw.
        fixed: Settings that are not searched.

    Returns:
        Each trial's settings by their dotted names.

    Raises:
        InputError: The count or the file cannot be used.
    """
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
    return [{name: _rounded(value) for name, value in trial.items()} for trial in drawn]


def rank_trials(outcomes: Sequence[Outcome]) -> str:
    """Rank trials by their mean validation loss over seeds. Test scores play no part in the choice.

    Args:
        outcomes: The finished runs of a search.

    Returns:
        A table for the terminal, and the best trial's overrides.
    """
    settings = [{key_of(each): each.partition("=")[2] for each in outcome.overrides} for outcome in outcomes]
    for each in settings:
        each |= {name: _text(value) for name, value in _TRIALS.get(each.pop("trial", ""), {}).items()}
    table = pd.DataFrame(settings).drop(columns="seed", errors="ignore")
    searched = [name for name in table if table[name].nunique() > 1] or list(table)
    metrics = [read_metrics(Path(outcome.folder)) for outcome in outcomes]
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


def _rounded(value: Any) -> Any:
    return float(f"{value:.3g}") if isinstance(value, float) else value


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
