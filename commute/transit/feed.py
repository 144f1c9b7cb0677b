"""The text tables of a GTFS feed, in a zip file or a folder."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from commute.arrays import Array
from commute.features import files_in
from hierembed.io.errors import InputError

CHUNK_ROWS = 500_000  # most of a large feed is buses, which are dropped as it is read


class Feed:
    """A GTFS feed. Its values are read as trimmed text, with NaN for a blank, and converted on request.

    Args:
        path: The zip file or folder.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = files_in(path)

    def is_gtfs(self) -> bool:
        """Say whether any of the tables that a feed needs is there."""
        return any(f"{name}.txt" in self.files for name in ("stops", "routes", "trips", "stop_times"))

    def table(
        self, name: str, columns: Sequence[str], optional: Sequence[str] = (), only: Any = None, needed: bool = True
    ) -> pd.DataFrame:
        """Read one table.

        Args:
            name: of the file, without `.txt`.
            columns: those that it must have.
            optional: those that are left blank if it lacks them.
            only: a named Series or Index; only rows with one of its values in the column of its name are kept.
            needed: false to get no rows, instead of an error, if the file is missing or empty.
        """
        wanted, file = [*columns, *optional], f"{name}.txt"
        parts = [pd.DataFrame(columns=wanted, dtype=str)]
        if file not in self.files and needed:
            raise InputError(f"{file} is missing; give the whole GTFS feed, as a zip file or a folder")
        try:
            if file in self.files:
                parts += self._chunks(file, columns, wanted, only)
        except pd.errors.EmptyDataError as error:
            if needed:
                raise InputError(f"{file} is empty; download the feed again") from error
        except UnicodeError as error:
            raise InputError(f"{file} is not UTF-8 text, as GTFS requires; save it as UTF-8") from error
        except (pd.errors.ParserError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
            raise InputError(f"{file} is damaged ({str(error).strip()}); download the feed again") from error
        table = pd.concat(parts, ignore_index=True).astype(str)
        table.attrs["file"] = file
        return table

    def _chunks(self, file: str, columns: Sequence[str], wanted: list[str], only: Any) -> list[pd.DataFrame]:
        how: dict[str, Any] = {"dtype": str, "keep_default_na": False, "skipinitialspace": True, "index_col": False}
        how |= {"encoding": "utf-8-sig", "usecols": lambda column: column.strip().lower() in wanted}
        parts, kept = [], None if only is None else pd.Index(only).unique()
        with self.files[file].open() as stream, pd.read_csv(stream, chunksize=CHUNK_ROWS, **how) as chunks:
            for chunk in chunks:
                chunk = chunk.rename(columns=lambda column: column.strip().lower())
                if missing := [column for column in columns if column not in chunk]:
                    raise InputError(f"{file} has no column {missing[0]}; GTFS needs it in the first line, with commas")
                if kept is not None:
                    codes, values = pd.factorize(chunk[only.name], use_na_sentinel=False)
                    chunk = chunk[kept.get_indexer(_tidied(pd.Series(values)))[codes] >= 0]
                parts.append(pd.DataFrame({column: _tidied(chunk[column]) for column in chunk}))
        return parts

    @staticmethod
    def numbers(table: pd.DataFrame, column: str) -> "pd.Series[float]":
        """Convert a column of a table to numbers, or raise `InputError` naming the first value that is none."""
        return _checked(table, column, pd.to_numeric(table[column], errors="coerce").astype(float), "a number")

    @staticmethod
    def seconds(table: pd.DataFrame, column: str) -> "pd.Series[float]":
        """As `numbers`, for times. They become seconds since the start of the service day, so `25:10:00` is allowed."""
        codes, texts = pd.factorize(table[column])
        parts = pd.Series(texts).str.extract(r"^(\d{1,3}):(\d\d)(?::(\d\d))?$").astype(float).fillna({2: 0})
        seconds = np.append(parts.to_numpy() @ [3600, 60, 1], np.nan)[codes]
        return _checked(table, column, pd.Series(seconds, table.index), "a time such as 08:15:00")

    @staticmethod
    def dates(table: pd.DataFrame, column: str) -> Array:
        """As `numbers`, for dates, of which none may be blank."""
        dates = pd.to_datetime(table[column].fillna("").str.replace("-", ""), format="%Y%m%d", errors="coerce")
        return np.asarray(_checked(table.fillna(""), column, dates, "a date such as 20240304"), "datetime64[D]")


def _tidied(texts: "pd.Series[str]") -> "pd.Series[str]":
    """Trim the values. pandas saves whole numbers with a blank among them as `12.0`, which must still match `12`."""
    return texts.str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True).replace("", np.nan)


def _checked(table: pd.DataFrame, column: str, values: "pd.Series[Any]", expected: str) -> "pd.Series[Any]":
    if (unread := values.isna() & table[column].notna()).any():
        where = table.attrs.get("file", "the feed")
        raise InputError(f"{where} has {column} {table[column][unread].iloc[0]!r}; GTFS needs {expected}")
    return values
