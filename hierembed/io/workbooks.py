"""Excel and OpenDocument workbooks, read by calamine."""

import io
from typing import Any

import pandas as pd

from hierembed.io.delimited import MAX_LINES_ABOVE_HEADER
from hierembed.io.errors import InputError
from hierembed.io.files import File
from hierembed.io.schemas import Schema

_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits of a number


def read_sheets(file: File, schema: Schema) -> dict[str, pd.DataFrame]:
    """Each sheet that is not empty, from the row that is most like the schema's header downwards."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with file.open() as stream:
            book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{file.path}: cannot be read as a workbook ({error}); save it again, or as CSV") from None
    return {name: _below_header(rows, schema) for name, rows in sheets.items() if rows}


def _below_header(rows: list[list[Any]], schema: Schema) -> pd.DataFrame:
    headers = [[str(cell).strip() for cell in row] for row in rows[: MAX_LINES_ABOVE_HEADER + 1]]
    number = max(range(len(headers)), key=lambda number: schema.likeness(headers[number]))
    return pd.DataFrame(
        [list(map(_as_shown, row)) for row in rows[number + 1 :]], columns=headers[number], dtype=object
    )


def _as_shown(cell: Any) -> Any:
    """A whole number without its decimal point. One that has lost digits is written as Excel shows it."""
    if not isinstance(cell, float) or not cell.is_integer():
        return cell
    return int(cell) if abs(cell) < _EXACT_BELOW else f"{cell:.5E}"
