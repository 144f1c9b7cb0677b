"""Logging to CSV and to W&B. What W&B gets is listed here: nothing else of the config, the data or the machine."""

import csv
import logging
import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import pandas as pd
from pytorch_lightning.loggers import CSVLogger, Logger, WandbLogger

from hierembed.config.compose import CONF
from hierembed.config.parts import TARGET, built
from hierembed.console import one_line
from hierembed.io.outputs import atomic_file, write_table
from hierembed.training.settings import Settings

if TYPE_CHECKING:
    import wandb

    from hierembed.land_use.study import LandUseStudy

_SCORES = (
    *("test_loss", "val_loss", "acc_at_1", "acc_at_5", "acc_at_10", "mrr", "ndcg_at_10", "calibration_error"),
    *("unknown_target_share", "device"),
    *("train_targets_per_s", "world_size", "epochs", "best_epoch"),
)
_TRAINER_WORDS = ("accelerator", "precision")  # the Trainer's other text may be a path
_PRIVATE: dict[str, Any] = {
    "console": "off",
    "host": "",
    "docker": "",
    "program": "hierembed",
    "config_paths": [],
    "disable_git": True,
    "save_code": False,
    "disable_job_creation": True,
    "sagemaker_disable": True,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}
_CONNECT_S, _FINISH_S = 30, 300


class Tracking:
    """The logs of one run, across all the attempts at it.

    Args:
        settings: The composed and checked config.
        simulated: Whether the visits are made up.
        folder: The run's folder.
        work: The folder that the attempts share.
    """

    def __init__(self, settings: Settings, simulated: bool, folder: Path, work: Path) -> None:
        self._options, self.commit = settings.logger, _commit()
        self._config: dict[str, Any] = _public(settings) | {"simulated": simulated, "commit": self.commit}
        self._folder, self._work = folder, work
        self._run: wandb.Run | None = None

    def __enter__(self) -> "Tracking":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._run is not None:
            with _never_fatal("could not finish its log"):
                self._run.finish(exit_code=int(failure is not None))

    def start(self) -> list[Logger]:
        """Start the CSV log, the W&B run if one is wanted, and any other loggers that the settings name."""
        others: list[Logger] = list(built(self._options.others, "logger").values())
        for logger in others:
            logger.log_hyperparams(self._config)
        if self._options.wandb:
            self._start_wandb()
        own = [WandbLogger(experiment=self._run)] if self._run else []
        return [CSVLogger(self._folder / "logs", self._work.name), *own, *others]

    def write_csv(self, path: Path) -> None:
        """Join the CSV logs of all attempts.

        Args:
            path: The file to write.
        """
        rows: list[dict[str, str]] = []
        logs = (self._folder / "logs" / self._work.name).glob("*/metrics.csv")
        for log in sorted(logs, key=lambda log: log.stat().st_mtime_ns):
            rows += csv.DictReader(log.read_text("utf-8").splitlines())
        if rows:
            table = pd.DataFrame(rows).apply(pd.to_numeric, errors="coerce").drop_duplicates()
            write_table(table.assign(simulated=self._config["simulated"]), path)

    def log_scores(self, metrics: dict[str, Any]) -> None:
        """Give W&B the final scores, and the embeddings if the user asked for that.

        Args:
            metrics: The contents of metrics.json.
        """
        if self._run is None:
            return
        scores = {name: metrics[name] for name in _SCORES if metrics.get(name) is not None}
        for baseline, values in metrics["baselines"].items():
            scores |= {f"baselines/{baseline}/{name}": value for name, value in values.items()}
        with _never_fatal():
            self._run.summary.update(scores | {"evaluated_on": metrics["evaluated_on"]})
            if self._options.upload_embeddings:
                import wandb

                artifact = wandb.Artifact("embeddings", "embeddings")  # from the run's own file: W&B keeps no copy
                artifact.add_file(str(self._folder / "embeddings.parquet"), skip_cache=True, policy="immutable")
                self._run.log_artifact(artifact)

    def log_study(self, study: "LandUseStudy", folder: Path) -> None:
        """Give W&B a land-use study's scores and confusion matrix, and its maps if the user asked for that.

        Args:
            study: The study's results.
            folder: Where its pictures are.
        """
        if self._run is None:
            return
        import wandb

        pictures = ["confusion", "maps"] if self._options.upload_maps else ["confusion"]
        counts = {"classes": study.confusion.index.tolist(), "places": study.confusion.to_numpy().tolist()}
        with _never_fatal():
            self._run.log({f"land_use/{name}": wandb.Image(str(folder / f"{name}.png")) for name in pictures})
            self._run.summary.update(study.metrics() | {"land_use/confusion_counts": counts})

    def _start_wandb(self) -> None:
        os.environ["WANDB_ERROR_REPORTING"] = "false"  # reports hold paths; only the environment can stop them
        os.environ.setdefault("WANDB_SILENT", "true")
        logging.raiseExceptions = False  # on a full disk, each line of W&B's debug log would print a traceback
        with _never_fatal():
            if (mode := _mode()) == "disabled":
                return
            if mode == "online":
                with _never_fatal("cannot be reached, so this run is logged offline"):
                    self._run = self._init("online")
                    click.echo(f"W&B: {self._run.url}", err=True)
            self._run = self._run or self._init("offline")
            for curve in ("train_loss", "val_loss", "val_acc_at_1", "val_acc_at_5"):
                self._run.define_metric(curve, step_metric="epoch")

    def _init(self, mode: Any) -> "wandb.Run":
        import wandb

        config = self._config
        city = config["city"] + "-simulated" * config["simulated"]
        names: dict[str, Any] = {"group": f"{city}/{config['method']}", "tags": [city, config["method"]]}
        names["name"] = f"{names['group']}/seed{config['seed']}"
        if "WANDB_SWEEP_ID" not in os.environ:  # an agent chooses these itself
            names |= {"id": self._run_id(), "project": self._options.project, "entity": self._options.entity}
        return wandb.init(
            **names,
            config=config,
            job_type="train",
            dir=os.environ.get("WANDB_DIR", self._folder),
            mode=mode,
            resume="allow" if mode == "online" else None,
            settings=wandb.Settings(**_PRIVATE, init_timeout=_CONNECT_S, finish_timeout=_FINISH_S),
        )

    def _run_id(self) -> str:
        """Random, so that it says nothing of the data, and kept with the checkpoints, so that attempts share it."""
        path = self._work / "wandb_id"
        if not path.exists():
            with atomic_file(path) as partial:
                partial.write_text(uuid.uuid4().hex[:12])
        return path.read_text()


def _public(settings: Settings) -> dict[str, Any]:
    """Flat and without dots, which W&B's panels would take for nesting. Of text that could be a path, nothing goes."""
    public = {
        "city": settings.city.name,
        "method": settings.method.name,
        "seed": settings.seed,
        "split": settings.split,
    }
    public |= settings.method.model_dump(mode="json", exclude={"name"})
    for group in ("encoder", "head", "optimizer", "scheduler", "places"):
        if part := getattr(settings, group):
            public[group] = part[TARGET].rpartition(".")[2]
            public |= {
                f"{group}_{name}": value
                for name, value in part.items()
                if isinstance(value, int | float) and group != "places"
            }
    trainer = settings.trainer.items()
    return public | {name: value for name, value in trainer if isinstance(value, int | float) or name in _TRAINER_WORDS}


def _commit() -> str | None:
    """The commit of this package's checkout, or else of the current folder's; `-dirty` if files have changed."""
    folder = CONF.parent if (CONF.parent / ".git").exists() else None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True, timeout=10
        ).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None


def _mode() -> str:
    """Online for a logged-in user, unless WANDB_MODE or `wandb offline` says otherwise. Uses no network."""
    import wandb

    mode = wandb.setup().settings.mode
    return "offline" if mode == "online" and not wandb.login(prompt=False, verify=False) else mode


@contextmanager
def _never_fatal(outcome: str = "failed, and the run goes on without it") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        click.echo(f"W&B {outcome}: {one_line(error)}", err=True)
