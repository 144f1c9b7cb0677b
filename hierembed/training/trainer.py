"""Build the Lightning Trainer: devices, processes and quiet."""

import inspect
import logging
import os
import re
import signal
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from lightning_fabric.plugins.environments.cluster_environment import ClusterEnvironment
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.environments.slurm import SLURMEnvironment
from lightning_fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from lightning_fabric.utilities.exceptions import MisconfigurationException
from lightning_fabric.utilities.warnings import PossibleUserWarning
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.plugins.io import CheckpointIO
from pytorch_lightning.strategies import DDPStrategy, Strategy
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException  # type: ignore[attr-defined]

from hierembed.io.errors import InputError
from hierembed.training.checkpoints import WholeCheckpoints
from hierembed.training.processes import exit_on_sigterm, launched_processes
from hierembed.training.progress import Progress

_DEFAULTS: dict[str, Any] = {
    "logger": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,
    "enable_autolog_hparams": False,
}
_LOGGERS = ("pytorch_lightning", "lightning_fabric", "torch.multiprocessing.spawn")
_WAIT_FOR_PEERS = timedelta(minutes=10)


def make_trainer(arguments: Mapping[str, Any], callbacks: list[Callback], title: str) -> Trainer:
    """Any Trainer argument passes through.

    Several devices use DDP. Slurm and torchrun start its processes themselves; otherwise they are spawned, which,
    unlike running the command again, also works inside a sweep.
    """
    _check(arguments)
    settings: dict[str, Any] = _DEFAULTS | dict(arguments)
    if settings.get("accelerator", "auto") == "auto":
        settings["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        settings |= _callback_settings(settings, callbacks, title)
        settings.update(strategy=_strategy(settings), plugins=_plugins(settings))
        trainer = Trainer(**settings)
    except (MisconfigurationException, TypeError, ValueError, RuntimeError, ImportError) as error:
        raise InputError(f"the trainer's settings do not work: {error}") from error
    if launched_processes() not in (1, trainer.world_size):
        raise InputError(
            f"{launched_processes()} processes were started for this run, "
            f"so trainer.devices times trainer.num_nodes must be {launched_processes()}"
        )
    return trainer


@contextmanager
def tamed_lightning() -> Iterator[None]:
    """No banners, no advice on things chosen on purpose, and one line for what goes wrong in a spawned process."""
    levels = {name: logging.getLogger(name).level for name in _LOGGERS}
    with warnings.catch_warnings(), exit_on_sigterm():
        _silence()
        try:
            yield
        except ProcessRaisedException as error:  # its text is a traceback, whose last entry is the cause
            causes = re.findall(r"^[\w.]+(?:Error|Exception): (.*)", str(error), re.MULTILINE)
            raise InputError(f"process {error.error_index} failed: {causes[-1] if causes else error}") from error
        except (ProcessExitedException, MisconfigurationException) as error:
            raise InputError(f"training stopped: {error}") from error
        finally:
            for name, level in levels.items():
                logging.getLogger(name).setLevel(level)


def listed(value: Any) -> list[Any]:
    """Callbacks, loggers and plugins may be given as one, a list, or a mapping by name."""
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else [value] * bool(value)


def _check(arguments: Mapping[str, Any]) -> None:
    known = inspect.signature(Trainer).parameters
    for name, value in arguments.items():
        if name not in known:
            raise InputError(f"trainer.{name} is not an argument of Lightning's Trainer")
        if isinstance(value, str) and not re.search("str|Literal", str(known[name].annotation)):
            raise InputError(f"trainer.{name} cannot be text, such as {value!r}")
    if arguments.get("num_nodes", 1) != 1 and launched_processes() == 1 and "MASTER_ADDR" not in os.environ:
        raise InputError("trainer.num_nodes needs a process on every node; add launcher=slurm, or use srun or torchrun")
    if arguments.get("precision") in (16, "16", "16-mixed", "16-true"):
        raise InputError("trainer.precision: float16 needs loss scaling, which the optimisers lack; use bf16-mixed")


def _silence() -> None:
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", ".*LeafSpec|`broadcast_buffers` is deprecated|Sparse invariant checks")
    for name in _LOGGERS:
        logging.getLogger(name).setLevel(logging.ERROR)


def _callback_settings(settings: dict[str, Any], ours: list[Callback], title: str) -> dict[str, Any]:
    """Lightning adds no progress bar or checkpoints of its own, but keeps those that it is given."""
    given = listed(settings.get("callbacks"))
    if not all(isinstance(each, Callback) for each in given):
        raise TypeError("trainer.callbacks takes callbacks, such as [{_target_:pytorch_lightning.callbacks.Timer}]")
    has_bar = any(isinstance(each, ProgressBar) for each in given)
    progress = [Progress(title)] if settings.get("enable_progress_bar", True) and not has_bar else []
    return {
        "callbacks": [_StopAtOnce(), *ours, *progress, *given],
        "enable_progress_bar": has_bar,
        "enable_checkpointing": any(isinstance(each, Checkpoint) for each in given),
    }


def _strategy(settings: dict[str, Any]) -> str | Strategy:
    strategy: str | Strategy = settings.get("strategy", "auto")
    if strategy not in ("auto", "ddp", "ddp_spawn"):
        return strategy
    if _device_count(settings) * settings.get("num_nodes", 1) == 1:
        return "auto"
    start_method: Any = "spawn" if launched_processes() == 1 else "popen"
    return _QuietDDP(start_method=start_method, timeout=_WAIT_FOR_PEERS, broadcast_buffers=False)


def _device_count(settings: dict[str, Any]) -> int:
    devices = settings.get("devices", "auto")
    if devices in ("auto", -1):
        return 1 if settings["accelerator"] == "cpu" else torch.accelerator.device_count()
    return len(devices) if isinstance(devices, list | tuple) else int(devices)


def _plugins(settings: dict[str, Any]) -> list[Any]:
    given = listed(settings.get("plugins"))
    if isinstance(settings.get("strategy"), Strategy):
        return given
    ours = {CheckpointIO: WholeCheckpoints, ClusterEnvironment: _environment}
    return [*given, *(make() for kind, make in ours.items() if not any(isinstance(each, kind) for each in given))]


def _environment() -> ClusterEnvironment:
    if launched_processes() == 1:
        return LightningEnvironment()
    # Requeueing is the launcher's job: the run then resumes from its own checkpoint.
    return TorchElasticEnvironment() if TorchElasticEnvironment.detect() else SLURMEnvironment(auto_requeue=False)


class _QuietDDP(DDPStrategy):
    """Spawned processes are as quiet as their parent, and end with it."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        _silence()  # a spawned process starts by unpickling this
        super().__setstate__(state)

    def on_exception(self, exception: BaseException) -> None:
        if self.launcher is not None:
            self.launcher.kill(signal.SIGTERM)


class _StopAtOnce(Callback):
    """Undo Lightning's handling of SIGTERM, which the checkpoint after every epoch makes needless.

    It ends with status 0, as if the run had finished, and under DDP it waits for the device at every step to poll.
    """

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer._signal_connector.register_signal_handlers = _do_nothing  # type: ignore[method-assign]
        trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = _do_nothing  # type: ignore[method-assign]


def _do_nothing() -> None:
    pass
