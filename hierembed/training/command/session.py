"""One run of the train command: skip it, resume it or start it, and publish its folder whole.

Lightning takes seconds to import, so it is loaded only once the settings and the data have passed their checks.
"""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import yaml
from hydra.utils import instantiate

from hierembed.io.errors import InputError
from hierembed.io.outputs import atomic_folder
from hierembed.models.method import Method
from hierembed.training.command.city import City, arrays_of, digest
from hierembed.training.naming import COSMETIC, title_of
from hierembed.training.processes import is_main

if TYPE_CHECKING:
    from hierembed.land_use.study import LandUseStudy
    from hierembed.models.run import Run
    from hierembed.training.command.study import Study

_MARK, _STUDY = ".fingerprint", "landuse"
_MOST_SEED = 2**63 - 1


class Session:
    """Reads the data and checks the settings. `fingerprint` stands for all of both that bears on the result.

    Args:
        config: conf/config.yaml, resolved.
        overrides: As typed; `compare` tells experiments apart by them.
        sweep: The folder that this run shares with others, if any.
    """

    def __init__(self, config: dict[str, Any], overrides: list[str], folder: Path, sweep: Path | None) -> None:
        self.config, self.overrides, self.folder = config, overrides, folder
        self.method, self.city, self.seed = Method.of(config["method"]), City.of(config["city"]), config["seed"]
        if not isinstance(self.seed, int) or not 0 <= self.seed <= _MOST_SEED:
            raise InputError(f"seed must be a whole number from 0, not {self.seed}")
        city, split = self.city, config["split"]
        self.sequences, self.ledger = city.read_shared(split, sweep / ".prepared") if sweep else city.read(split)
        self.title = title_of(self.method.name, city.name, city.simulated, self.seed)
        trainer = {name: value for name, value in config["trainer"].items() if name not in COSMETIC}
        settings = [self.title, config["method"], trainer, city.options.timezone]
        self.fingerprint = digest(settings, *arrays_of(self.sequences).values())
        self._work = folder / "checkpoints" / self.fingerprint

    def train(self) -> None:
        study = self._planned_study()
        if run := self._finished_run():
            self._say("finished earlier with the same settings and data, so skipped")
            if is_main() and study and not study.is_done():
                self._run_study(study, run)
        elif is_main():
            self._train_and_publish(study)
        else:
            self._fit([])

    def _planned_study(self) -> "Study | None":
        wanted = self.city.labels is not None if self.config["land_use"] is None else self.config["land_use"]
        if not wanted:
            return None
        if (labels := self.city.land_use()) is None:
            self._say("no land-use study, because city.labels names no file")
            return None
        from hierembed.training.command.study import Study

        return Study.checked(labels, self.city.label_column, self.sequences, self.folder / _STUDY)

    def _finished_run(self) -> "Run | None":
        if not (self.folder / _MARK).exists() or (self.folder / _MARK).read_text() != self.fingerprint:
            return None
        from hierembed.models.run import Run

        try:
            return Run.load(self.folder)
        except (InputError, FileNotFoundError):
            self._say("its files are damaged, so it is trained again")
            return None

    def _train_and_publish(self, study: "Study | None") -> None:
        """The model is published before the study and the uploads, so that neither can lose it."""
        from hierembed.training.command.tracking import Tracking

        started_s = time.monotonic()
        with Tracking(self.config, self.city.simulated, self.folder, self._work) as tracking:
            with atomic_folder(self.folder, derived=(_STUDY, "report.html")) as staging:
                run = self._fit(tracking.start())
                assert run is not None
                self._write(run, staging)
                tracking.write_csv(staging / "metrics.csv")
            self._remove_work()
            self._say(f"{_scores(run.metrics)}, {time.monotonic() - started_s:.0f} s")
            tracking.log_scores(run.metrics)
            if study:
                tracking.log_study(self._run_study(study, run), study.folder)

    def _run_study(self, study: "Study", run: "Run") -> "LandUseStudy":
        result = study.run(run.atlas)
        scores = result.scores.set_index(["predictor", "split"]).loc["embedding"]
        self._say(
            f"land use: macro F1 {scores.macro_f1['blocked']:.3f} in held-out blocks, "
            f"accuracy {scores.accuracy['random']:.3f} on the paper's random split"
        )
        return result

    def _fit(self, loggers: list[Any]) -> "Run | None":
        from hierembed.training.checkpoints import SaveEveryEpoch, newest_checkpoint
        from hierembed.training.fit import FitOptions, fit
        from hierembed.training.trainer import listed

        trainer = {"logger": loggers, "default_root_dir": self.folder}
        trainer |= instantiate(self.config["trainer"], _convert_="all")
        if trainer.get("enable_checkpointing", True):
            trainer["callbacks"] = [*listed(trainer.get("callbacks")), SaveEveryEpoch(self._work)]
        if checkpoint := newest_checkpoint(self._work):
            self._say(f"resuming from {checkpoint}")
        elif any(path.parent != self._work for path in self._work.parent.glob("*/*.ckpt")):
            self._say(f"starting afresh; what is in {self._work.parent} has other settings or data, and is kept")
        about = self.city.name, self.city.options.timezone, self.city.simulated, self.ledger.to_dict()
        options = FitOptions(self.method, self.seed, trainer, checkpoint, *about)
        return fit(self.sequences, options)

    def _write(self, run: "Run", staging: Path) -> None:
        run.save(staging)
        (staging / _MARK).write_text(self.fingerprint)
        (staging / ".hydra").mkdir()
        for name, values in (("config", self.config), ("overrides", self.overrides)):
            (staging / ".hydra" / f"{name}.yaml").write_text(yaml.safe_dump(values, allow_unicode=True), "utf-8")

    def _remove_work(self) -> None:
        shutil.rmtree(self._work, ignore_errors=True)
        with suppress(OSError):
            self._work.parent.rmdir()

    def _say(self, text: str) -> None:
        if is_main():
            click.echo(f"{self.title}: {text}", err=True)


def _scores(metrics: dict[str, Any]) -> str:
    part = metrics["evaluated_on"]
    values = {"loss": metrics[f"{part}_loss"], "acc@1": metrics["acc_at_1"], "acc@5": metrics["acc_at_5"]}
    scores = ", ".join(f"{name} {value:.3f}" for name, value in values.items() if value is not None)
    return f"{part} {scores}, {metrics['epochs']} epoch{'s' * (metrics['epochs'] != 1)}"
