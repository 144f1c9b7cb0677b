"""What a run is called, on the terminal and in a sweep's folder."""

import hashlib
import re
from collections.abc import Iterable

from hierembed.config.overrides import key_of

COSMETIC = ("enable_progress_bar", "enable_model_summary", "log_every_n_steps", "logger", "profiler")  # of the Trainer
_NOT_OF_THE_MODEL = (
    *("seed", "method", "city", "launcher", "logger", "land_use", "force", "trust_code"),
    *("city.labels", "city.label_column"),
    *(f"trainer.{name}" for name in COSMETIC),
)


def folder_name(method: str, city: str, seed: object, overrides: Iterable[str]) -> str:
    """Name a run's folder by what the run is, so that a restarted or extended sweep finds it again.

    Any other overrides that bear on the model show as six letters, as in `fukuoka_hier_3fa2b1_seed0`.

    Args:
        method: The method's name.
        city: The city's name.
        seed: The seed.
        overrides: Hydra's overrides, as typed.

    Returns:
        The name.
    """
    others = sorted(override.lstrip("+") for override in overrides if _bears_on_model(override))
    tag = [hashlib.sha256(ascii(others).encode()).hexdigest()[:6]] if others else []
    return re.sub(r"[^\w-]", "-", "_".join([city, method, *tag, f"seed{seed}"]))


def _bears_on_model(override: str) -> bool:
    key = key_of(override)
    return key not in _NOT_OF_THE_MODEL and not key.startswith(("logger.", "hydra"))
