"""Build the Lightning Trainer: devices, processes and quiet."""

import logging
import os
import re
import signal
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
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
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.io import CheckpointIO
from pytorch_lightning.strategies import DDPStrategy, Strategy
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException  # type: ignore[attr-defined]

from hierembed.config.checked import checked_arguments
from hierembed.config.parts import built
from hierembed.io.errors import InputError
from hierembed.training.callbacks.keep_best import StopAtStep
from hierembed.training.callbacks.progress import Progress
from hierembed.training.checkpoints import WholeCheckpoints
from hierembed.training.processes import exit_on_sigterm, launched_processes
from hierembed.training.settings import Settings

_DEFAULTS: dict[str, Any] = {
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,
    "enable_autolog_hparams": False,
}
_LOGGERS = ("pytorch_lightning", "lightning_fabric", "torch.multiprocessing.spawn")
_SLURM_GPU_COUNTS = ("SLURM_GPUS", "SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_TASK")
_WAIT_FOR_PEERS = timedelta(minutes=10)


def make_trainer(
    settings: Settings, title: str, loggers: Sequence[Logger], callbacks: Sequence[Callback], folder: Path | None
) -> Trainer:
    """Build the Trainer. Any of its arguments passes through, and the settings' loggers and callbacks join those given.

    Several devices use DDP. Slurm and torchrun start its processes themselves; otherwise they are spawned, which,
    unlike running the command again, also works inside a sweep.

    Args:
        settings: The composed and checked config.
        title: What the run is called in the progress lines.
        loggers: Loggers besides those that the settings name.
        callbacks: Callbacks besides those that the settings name.
        folder: Where Lightning's own callbacks and loggers write by default.

    Returns:
        The Trainer.

    Raises:
        InputError: An argument does not work, or the job was given a GPU that PyTorch cannot see.
    """
    arguments = _DEFAULTS | {"default_root_dir": folder} | built(_checked(settings.trainer), "trainer")
    if arguments.get("accelerator", "auto") == "auto":
        arguments["accelerator"] = _best_accelerator()
    named = _listed(built(settings.callbacks, "callbacks")) + _listed(arguments.get("callbacks"))
    if (steps := arguments.pop("max_steps", -1)) >= 0:
        named.append(StopAtStep(steps))
    own_loggers = [each for each in _listed(arguments.get("logger")) if each is not True]
    arguments["logger"] = arguments.get("logger") is not False and ([*loggers, *own_loggers] or False)
    try:
        arguments |= _callback_arguments(arguments, [*named, *callbacks], title)
        arguments.update(strategy=_strategy(arguments), plugins=_plugins(arguments))
        trainer = Trainer(**arguments)
    except (MisconfigurationException, TypeError, ValueError, RuntimeError, ImportError) as error:
        raise InputError(f"the trainer's settings do not work: {error}") from error
    if launched_processes() not in (1, trainer.world_size):
        raise InputError(
            f"{launched_processes()} processes were started for this run, "
            f"so trainer.devices times trainer.num_nodes must be {launched_processes()}"
        )
    return trainer


def device_of(trainer: Trainer) -> tuple[torch.device, str]:
    """Tell where a Trainer works.

    Args:
        trainer: A Lightning Trainer.

    Returns:
        The device of its first process, and a description of all its devices.
    """
    device, count = trainer.strategy.root_device, trainer.world_size
    if device.type == "cpu":
        threads = torch.get_num_threads()
        return (
            device,
            f"the CPU, in {count} processes" if count > 1 else f"the CPU, {threads} thread{'s' * (threads > 1)}",
        )
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return device, f"{count} x {name}" if count > 1 else f"{name} ({device})"


def on_one_device(trainer: Trainer) -> Trainer:
    """Give a Trainer for testing, which sees every target exactly once.

    Args:
        trainer: The Trainer that trained.

    Returns:
        That one if it has one process, or else a new one on its first device alone.
    """
    if trainer.world_size == 1:
        return trainer
    device = trainer.strategy.root_device
    arguments: dict[str, Any] = {
        "logger": trainer.loggers or False,
        "enable_progress_bar": False,
        "plugins": [LightningEnvironment()],
    }
    devices = 1 if device.index is None else [device.index]
    return Trainer(**_DEFAULTS | arguments, accelerator=device.type, devices=devices, enable_checkpointing=False)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """No banners, no advice on things chosen on purpose, and one line for what goes wrong in a spawned process."""
    levels = {name: logging.getLogger(name).level for name in _LOGGERS}
    precision = torch.get_float32_matmul_precision()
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
            torch.set_float32_matmul_precision(precision)
            for name, level in levels.items():
                logging.getLogger(name).setLevel(level)


def _listed(value: Any) -> list[Any]:
    """Callbacks, loggers and plugins may be given as one, a list, or a mapping by name."""
    if isinstance(value, Mapping):
        return [each for each in value.values() if each is not None]
    return list(value) if isinstance(value, list | tuple) else [value] * bool(value)


def _checked(arguments: Mapping[str, Any]) -> dict[str, Any]:
    arguments = checked_arguments(Trainer, arguments, "trainer")
    if arguments.get("num_nodes", 1) != 1 and launched_processes() == 1 and "MASTER_ADDR" not in os.environ:
        raise InputError("trainer.num_nodes needs a process on every node; add launcher=slurm, or use srun or torchrun")
    if arguments.get("precision") in (16, "16", "16-mixed", "16-true"):
        raise InputError("trainer.precision: float16 needs loss scaling, which the optimisers lack; use bf16-mixed")
    return arguments


def _best_accelerator() -> str:
    """With a driver too old for its build, PyTorch sees no GPU, and a GPU job would crawl on its few cores."""
    if torch.cuda.is_available():
        return "cuda"
    if any(os.environ.get(name, "") not in ("", "0") for name in _SLURM_GPU_COUNTS) or os.environ.get("SLURM_JOB_GPUS"):
        raise InputError(
            f"Slurm gave this job a GPU, but PyTorch {torch.__version__} finds none; check that its CUDA build suits "
            "the driver, or use launcher=slurm_cpu"
        )
    return "cpu"


def _silence() -> None:
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", ".*LeafSpec|`broadcast_buffers` is deprecated|Sparse invariant checks")
    for name in _LOGGERS:
        logging.getLogger(name).setLevel(logging.ERROR)


def _callback_arguments(settings: dict[str, Any], given: list[Callback], title: str) -> dict[str, Any]:
    """Lightning adds no progress bar or checkpoints of its own, but keeps those that it is given."""
    if not all(isinstance(each, Callback) for each in given):
        raise TypeError("each callback needs a _target_, such as pytorch_lightning.callbacks.Timer")
    has_bar = any(isinstance(each, ProgressBar) for each in given)
    progress = [Progress(title)] if settings.get("enable_progress_bar", True) and not has_bar else []
    return {
        "callbacks": [_UseTensorCores(), *progress, *given],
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
    given = _listed(settings.get("plugins"))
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


class _UseTensorCores(Callback):
    """Let a GPU multiply float32 matrices in TF32. Each process sets its own."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.strategy.root_device.type == "cuda" and torch.get_float32_matmul_precision() == "highest":
            torch.set_float32_matmul_precision("high")
