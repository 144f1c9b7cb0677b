"""How each command knows its own earlier output, which it may replace, from anything else, which it may not.

Outputs are recognised by what they hold, so that those of any release are known, even after being moved or renamed.
"""

import gzip
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CONTENTS = ".contents.json"  # in an output folder, the names of what the command wrote there
PERSONAL = "personal"  # in a folder that is otherwise fit to pass on, the part that is not
PICTURE_SIGNATURE = "Drawn by hierembed"  # in the metadata of a picture, which tells it from the user's own
_HEAD_BYTES = 1 << 16
_EARLIER = re.compile(r"\.earlier-\d+$")


@dataclass(frozen=True)
class FileKind:
    """A kind of output file.

    Attributes:
        what: Its name in messages, such as "stays".
        recognises: Tells whether an existing file is of this kind.
        personal: Whether only its owner may read it.
    """

    what: str
    recognises: Callable[[Path], bool]
    personal: bool = True

    def includes(self, path: Path) -> bool:
        """Whether the file is of this kind. One that cannot be read is not."""
        try:
            return self.recognises(path)
        except (ValueError, LookupError, TypeError, EOFError, RuntimeError, OSError):
            return False


@dataclass(frozen=True)
class FolderKind:
    """A kind of output folder.

    Attributes:
        what: Its name in messages, such as "a trained run".
        marker: A pattern that some path in every folder of this kind matches.
        names: What the command may write there, so that a clash is found before the work.
        personal: Whether only its owner may read it. Otherwise that holds for its `personal/` alone.
        unless: Paths whose presence shows that the folder is of another kind.
    """

    what: str
    marker: str
    names: Sequence[str] = ()
    personal: bool = True
    unless: Sequence[str] = ()

    def includes(self, folder: Path) -> bool:
        """Whether the folder holds an output of this kind."""
        listed = any(Path(name).match(self.marker.partition("/")[0]) for name in listed_in(folder))
        nested = "/" not in self.marker or (folder / self.marker).exists()
        return listed and nested and not any((folder / name).exists() for name in self.unless)


def listed_in(folder: Path) -> list[str]:
    """Return the names that a command wrote in this folder; none if it is not an output folder."""
    try:
        return [str(name) for name in json.loads((folder / CONTENTS).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def is_earlier_copy(name: str) -> bool:
    """Whether this is the name under which a replaced output was kept."""
    return _EARLIER.search(name) is not None


def ledger_of(output: Path) -> Path:
    """Return the path of the ledger that goes with a table of stays."""
    return output.with_name(f"{output.name}.ledger.json")


def table_kind(what: str, *columns: str, personal: bool = True) -> FileKind:
    """Return the kind of the tables that have certain columns, in any of the formats that are written.

    Args:
        what: Its name in messages, such as "predictions".
        *columns: The columns that every table of this kind has.
        personal: Whether only its owner may read it.
    """
    return FileKind(what, lambda path: _has_columns(path, columns), personal)


def _has_columns(path: Path, wanted: Sequence[str]) -> bool:
    name = path.name.lower()
    if name.endswith(".parquet"):
        import pyarrow.parquet

        found = pyarrow.parquet.read_schema(path).names
    elif name.endswith(".gpkg"):
        import pyogrio

        found = list(pyogrio.read_info(path)["fields"]) if len(pyogrio.list_layers(path)) == 1 else []
    else:
        with gzip.open(path) if name.endswith(".gz") else path.open("rb") as file:
            first, second = (file.readline(16 * _HEAD_BYTES).decode().strip() for _ in range(2))
        if not name.endswith(".geojson"):
            found = re.split("[,\t]", first)
        elif second == "]}":  # `write_geojson` puts each feature on a line, and there are none
            return True
        else:
            found = list(json.JSONDecoder().raw_decode(second)[0]["properties"])
    return set(wanted) - {"geometry"} <= set(found)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_our_picture(path: Path) -> bool:
    """A PDF has its metadata at the end, and the other formats at the start."""
    return PICTURE_SIGNATURE.encode() in (path.read_bytes() if path.suffix.lower() == ".pdf" else _head(path))


_STAY_COLUMNS = ("user_id", "started_at", "finished_at", "lon", "lat")

WORKING_FILE = FileKind("a working file", lambda _path: False)
STAYS = FileKind("stays", lambda path: ledger_of(path).exists() and _has_columns(path, _STAY_COLUMNS))
LEDGER = FileKind("a ledger", lambda path: "rows_kept" in json.loads(path.read_bytes()))
PREDICTIONS = table_kind("predictions", "user_id", "rank", "place_id", "probability")
SIMILAR = table_kind("similar places", "place_id", "similarity", "distance_m")
EXPORT = table_kind("exported places", "place_id", "size_m", "cluster", personal=False)
PAGE = FileKind("a report", lambda path: b"default-src 'none'; base-uri 'none';" in _head(path), personal=False)
PICTURE = FileKind("a plot", _is_our_picture)

_ATLAS_FILES = (
    *("run.json", "embeddings.parquet", "ledger.json"),
    *("place_hours.npz", "place_visitors.npz", "place_categories.parquet"),
)
_MODEL_FILES = (
    *("model.json", "model.safetensors", "vocabulary.parquet"),
    *("place_encoder.json", "place_encoder.safetensors"),
)
_STUDY_FILES = ("land_use.json", "scores.csv", "confusion.csv", "confusion.png", "maps.png", "predictions.csv")
_TABLES = ("table1_data.csv", "table2_next_place.csv", "table3_labels.csv", "table4_land_use.csv")

RUN = FolderKind("a trained run", "model.json", (*_ATLAS_FILES, *_MODEL_FILES, "metrics.json", "metrics.csv"))
EMBEDDED = FolderKind("embedded visits", "embedded.json", (*_ATLAS_FILES, "embedded.json"))
STUDY = FolderKind("a land-use study", "land_use.json", (*_STUDY_FILES, "predictions.parquet"))
COMPARISON = FolderKind("a comparison of runs", "table?_*.csv", _TABLES, personal=False)
