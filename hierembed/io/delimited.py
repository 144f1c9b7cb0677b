"""Delimited text: find the header and the separator, then stream the wanted columns as text."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hierembed.io.column_plan import FIRST_ROWS
from hierembed.io.errors import InputError
from hierembed.io.files import File
from hierembed.io.layouts import Layout, find_layout
from hierembed.io.options import ReadOptions
from hierembed.io.schemas import Schema
from hierembed.io.values import UNQUOTED_NULL_MARKERS

MAX_ROW_BYTES = 4 * 2**20
MAX_LINES_ABOVE_HEADER = 50
_SAMPLE_BYTES = 256 * 2**10
_SEPARATORS = ",;\t| "
_PACKED_SAMPLE_BYTES, _MOST_BLOCKS_SAMPLED = 2**20, 100


@dataclass(frozen=True)
class Dialect:
    """How one text file is written.

    Attributes:
        header: The names of the columns, one for each field of a row.
        separator: The character between fields.
        skip_lines: The number of lines above the first row.
        encoding: The text's encoding.
        layout: The public data set whose format this is, if any.
        has_rows: Whether anything follows the header.
        first_rows: The fields of the first rows.
    """

    header: Sequence[str]
    separator: str
    skip_lines: int
    encoding: str
    layout: Layout | None
    has_rows: bool
    first_rows: Sequence[Sequence[str]]

    def first_values(self, position: int) -> list[str]:
        """Return the start of one column, leaving out rows with the wrong number of fields."""
        return [row[position] for row in self.first_rows if len(row) == len(self.header)]


def find_dialect(file: File, schema: Schema, options: ReadOptions) -> Dialect | None:
    """Find out from the start of a file how it is written.

    Args:
        file: A text file, perhaps packed.
        schema: The table that it should hold, by which its header is known.
        options: The encoding and the layout, if the user gave them.

    Returns:
        The dialect, or None if the file is blank.

    Raises:
        InputError: The file is not text in that encoding.
    """
    with file.decompress(file.open()) as stream:
        start = stream.read(_SAMPLE_BYTES)
    layout = find_layout(start, options.layout, schema.table)
    is_unicode_text = start.startswith(codecs.BOM_UTF16_LE)  # the signature of Excel's format of that name
    encoding = options.encoding or (layout.encoding if layout else "utf-16" if is_unicode_text else "utf-8")
    with _explaining(file.path, encoding):
        text = codecs.getincrementaldecoder(_codec(encoding))().decode(start)  # the sample may end inside a letter
    if "\0" in text[:4]:  # UTF-16 can pass as UTF-8 that is full of NULs
        raise _not_text(file.path, encoding)
    if not text.strip():
        return None
    lines = list(itertools.islice(io.StringIO(text, newline=""), MAX_LINES_ABOVE_HEADER + FIRST_ROWS))
    if layout:
        rows = [line.split(layout.separator) for line in lines[layout.skip_lines :] if line.strip()]
        return Dialect(layout.header, layout.separator, layout.skip_lines, encoding, layout, bool(rows), rows)
    number, separator = _find_header(lines, schema)
    header = [name.strip() for name in _fields(lines[number], separator)]
    rows = [_fields(line, separator) for line in lines[number + 1 :] if line.strip()]
    width = _row_width(header, rows)
    header = header[:width] + [""] * (width - len(header))
    return Dialect(header, separator, number + 1, encoding, None, bool(rows) or len(start) == _SAMPLE_BYTES, rows)


def read_text(file: File, dialect: Dialect, positions: Sequence[int]) -> Iterator[tuple[dict[int, pa.Array], int]]:
    """Stream some columns of a text file, as text.

    Args:
        file: The file, perhaps packed.
        dialect: How it is written, from `find_dialect`.
        positions: The columns to read.

    Yields:
        A batch of each column, by position, and a number of rows that were skipped for their number of fields.

    Raises:
        InputError: The text is in another encoding, a quote is never closed, or a row is too long.
    """
    names = [str(position) for position in range(len(dialect.header))]
    wanted = [names[position] for position in dict.fromkeys([*positions, len(names) - 1])]
    skipped = _SkippedRows()
    reading = pyarrow.csv.ReadOptions(
        column_names=names,
        skip_rows=dialect.skip_lines,
        encoding=_codec(dialect.encoding),
        block_size=MAX_ROW_BYTES,
        use_threads=False,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect.separator,
        quote_char=False if dialect.layout else '"',
        newlines_in_values=not dialect.layout,
        invalid_row_handler=skipped,
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(wanted, pa.string()),
        include_columns=wanted,
        null_values=UNQUOTED_NULL_MARKERS,
        quoted_strings_can_be_null=False,
        strings_can_be_null=True,
    )
    with file.decompress(file.open()) as stream, _explaining(file.path, dialect.encoding):
        for batch in pyarrow.csv.open_csv(stream, reading, parsing, converting):
            if _swallowed_rows(batch[names[-1]], dialect):
                raise _open_quote(file.path)
            yield {position: batch[names[position]] for position in positions}, 0
    if skipped.rows:
        yield {position: pa.array([], pa.string()) for position in positions}, skipped.rows


def estimated_lines(file: File) -> int:
    """Estimate a file's number of lines from those at its start and the share of the file that they take up.

    A decompressor reads a little ahead, so enough of the packed file is read for that not to matter.
    """
    lines = 0
    with file.open() as stored, file.decompress(stored) as stream:
        for _ in range(_MOST_BLOCKS_SAMPLED):
            lines += (block := stream.read(MAX_ROW_BYTES)).count(b"\n")
            if not block or stored.tell() >= min(_PACKED_SAMPLE_BYTES, MAX_ROW_BYTES):
                break
        return int(lines * file.size // stored.tell())


def _swallowed_rows(last_column: pa.Array, dialect: Dialect) -> bool:
    """A quote left open in the last column takes in the rows below it, yet leaves a row of the right width."""
    if b"\n" not in bytes(last_column.buffers()[2] or b""):
        return False
    separator = re.escape(dialect.separator)
    row = rf"\n(?:[^\n{separator}]*{separator}){{{min(len(dialect.header) - 1, 100)}}}[^\n]*"
    return bool(pc.any(pc.match_substring_regex(last_column, rf"{row}(?:{row}|\n$)")).as_py())


def _open_quote(path: Path) -> InputError:
    return InputError(
        f"{path}: a quote is never closed, or a row is longer than {MAX_ROW_BYTES >> 20} MB; repair that row"
    )


class _SkippedRows:
    """Counts rows with the wrong number of fields. One that spans lines has swallowed others, which is an error."""

    rows = 0

    def __call__(self, row: pyarrow.csv.InvalidRow) -> str:
        if "\n" in row.text.strip():
            return "error"
        self.rows += bool(row.text.strip())
        return "skip"


def _codec(encoding: str) -> str:
    """Under this name UTF-8 may have a byte-order mark, and Arrow checks all of it, not just the columns read."""
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def _not_text(path: Path, encoding: str) -> InputError:
    ways_out = "name its encoding with --encoding, such as cp932 or utf-16, or end its name with .gz or .parquet"
    return InputError(f"{path}: not {encoding.upper()} text; {ways_out} if it is that")


@contextmanager
def _explaining(path: Path, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise _not_text(path, encoding) from None
    except pa.ArrowInvalid as error:
        if "straddl" in str(error) or "Expected" in str(error):
            raise _open_quote(path) from None
        raise


def _fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])


def _find_header(lines: Sequence[str], schema: Schema) -> tuple[int, str]:
    """The first line and separator that give a usable header, or else the nearest thing to one."""
    best, best_score = (0, ","), (0, 0)
    for number, line in enumerate(lines[: MAX_LINES_ABOVE_HEADER + 1]):
        for separator in _SEPARATORS:
            if separator == " " and any(other in line for other in _SEPARATORS[:-1]):
                continue  # a title's words, or the spaces within names
            fields = _fields(line, separator)
            score = (schema.likeness(fields), len(fields) * (separator != " "))
            if score > best_score:
                best, best_score = (number, separator), score
        if best[0] == number and best_score[0] > 1 and schema.fits(_fields(line, best[1])):
            break
    return best


def _row_width(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int:
    """The header's width, unless only the header, or only the rows, end with a separator."""
    usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else len(header)
    shorter, longer = sorted((usual, len(header)))
    longer_lines = [header] if usual < len(header) else rows
    surplus = (field.strip() for fields in longer_lines if len(fields) == longer for field in fields[shorter:])
    return len(header) if any(surplus) else usual
