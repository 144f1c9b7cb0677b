"""The land-use study that follows training. Its labels are checked before training starts."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hierembed.data.sequences import Sequences
from hierembed.io import output_kinds
from hierembed.io.outputs import atomic_folder
from hierembed.io.sources import Source
from hierembed.land_use.files import write_study_files
from hierembed.land_use.options import LandUseOptions
from hierembed.land_use.study import LandUseStudy, labels_of, study_land_use
from hierembed.places.atlas import Atlas
from hierembed.training.command.city import digest


@dataclass(frozen=True)
class Study:
    """A study that is ready to run. Its `fingerprint` stands for the label of every place."""

    labels: Source
    options: LandUseOptions
    folder: Path
    fingerprint: str

    @classmethod
    def checked(cls, labels: Source, column: str | None, sequences: Sequences, folder: Path) -> "Study":
        """Plan a study, and check that its labels can be read.

        Args:
            labels: The land-use labels.
            column: Their column of classes, if the user named it.
            sequences: The visits.
            folder: Where the study is to be written.

        Returns:
            The planned study.

        Raises:
            InputError: The labels cannot be used.
        """
        options, places = LandUseOptions(label_column=column), sequences.training.visited()
        found = labels_of(sequences.scheme, places, labels, options).found
        return cls(labels, options, folder, digest(found.to_json()))

    def is_done(self) -> bool:
        """Tell whether the folder holds a study of these very labels."""
        return self._mark(self.folder).exists() and self._mark(self.folder).read_text() == self.fingerprint

    def run(self, atlas: Atlas, say: Callable[[str], None]) -> LandUseStudy:
        """Do the study, and publish its folder.

        Args:
            atlas: The run's vectors.
            say: Is given the main scores, in one line.

        Returns:
            The study's results.
        """
        with atomic_folder(self.folder, output_kinds.STUDY) as staging:
            study = study_land_use(atlas, self.labels, self.options)
            write_study_files(study, staging)
            self._mark(staging).write_text(self.fingerprint)
        scores = study.scores.set_index(["predictor", "split"]).loc["embedding"]
        say(
            f"land use: macro F1 {scores.macro_f1['blocked']:.3f} in held-out blocks, "
            f"accuracy {scores.accuracy['random']:.3f} on the paper's random split"
        )
        return study

    @staticmethod
    def _mark(folder: Path) -> Path:
        return folder / ".fingerprint"
