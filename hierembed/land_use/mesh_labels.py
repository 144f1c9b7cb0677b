"""Labels that are given by mesh code, MLIT's 100 m land-use mesh among them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.land_use.label_rows import commonest, kept
from hierembed.places import mesh
from hierembed.places.land_classes import LAND_USE_M, MLIT_CLASSES, MLIT_NATIONAL_CLASSES

_UNSURVEYED = ("0", "0000", "9999")
_100M_CELLS_IN_500M = 5  # along a side


def labelled_cells(table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """Turn rows by mesh code into one label for each cell. 100 m cells vote for the 500 m cell around them.

    Args:
        table: The `label` and `code` of each row, and its `crs`, which is empty unless the code is on the Tokyo datum.
        ledger: Counts the rows that are dropped, and notes how the codes were read.

    Returns:
        `crs`, `size_m`, `cell` (its key, as in `mesh.keys_of`) and the commonest `label` of each cell.

    Raises:
        InputError: A code is not a mesh code, or MLIT's urban and national meshes are mixed.
    """
    table = kept(table, table.code.fillna("") != "", "no mesh code", ledger)
    parts = []
    for crs, rows in table.groupby("crs"):
        if crs:
            ledger.note(f"mesh codes read on the Tokyo datum ({crs})")
        for size_m, labels in _labels_by_size(rows, ledger).items():
            parts.append(pd.DataFrame({"crs": crs, "size_m": size_m, "cell": labels.index, "label": labels.array}))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["crs", "size_m", "cell", "label"])


def _labels_by_size(table: pd.DataFrame, ledger: Ledger) -> dict[int, pd.Series]:
    """For each size of cell among the codes, the commonest label by the cell's key."""
    table = table.assign(code=_plain_codes(table.code))
    if _is_100m_mesh(table):
        return {LAND_USE_M: _in_500m_cells(table, ledger)}
    cells = _parse_codes(table.code, ledger)
    sizes_m = {size_m: cells[:, 2] == size_m for size_m in np.unique(cells[:, 2]).tolist()}
    return {size_m: commonest(mesh.keys_of(cells[rows, :2]), table.label[rows]) for size_m, rows in sizes_m.items()}


def _plain_codes(codes: pd.Series) -> pd.Series:
    """Codes that a spreadsheet took for numbers, as in 5,339,340,200 or 53393599.0, or typed in full width."""
    untidy = codes[~codes.str.fullmatch("[0-9]+")].str.normalize("NFKC")
    grouped = untidy.str.fullmatch(r"\d{1,3}(?:[,. ]\d{3})+")
    untidy = untidy.mask(grouped, untidy.str.replace(r"\D", "", regex=True)).str.replace(r"[.,]0+$", "", regex=True)
    return codes.mask(codes.index.isin(untidy.index), untidy)


def _is_100m_mesh(table: pd.DataFrame) -> bool:
    """100 m and 250 m codes both have ten digits, but those of 250 m end in two digits from 1 to 4."""
    if not table.code.str.fullmatch("[0-9]{10}").mean() > 0.5:
        return False
    return bool(table.code.str.fullmatch("[0-9]{8}([05-9][0-9]|[0-9][05-9])").any() or _mlit_classes(table) is not None)


def _mlit_classes(table: pd.DataFrame) -> pd.Series | None:
    """The class of each row, if most labels are MLIT's codes. Spreadsheets drop their leading zeros.

    A code that is not known stays a class of its own. Were it dropped, a minority would win the cell.
    """
    names = {code: use.value for code, use in MLIT_CLASSES.items()} | MLIT_NATIONAL_CLASSES
    classes = table.label.map({text: name for code, name in names.items() for text in (code, code.lstrip("0"))})
    surveyed = ~table.label.isin(_UNSURVEYED)
    return classes.where(classes.notna(), table.label).where(surveyed) if classes.count() > surveyed.sum() / 2 else None


def _which_mlit_mesh(labels: pd.Series, ledger: Ledger) -> str:
    """A note on whether the codes are the urban mesh's or the national one's. A mix of the two is an error."""
    codes = set(pd.Series(labels.unique()).str.zfill(4))
    if not codes & MLIT_NATIONAL_CLASSES.keys():
        return "MLIT's 17 classes merged into the paper's 15"
    if any(code[:2] in ("07", "10") for code in codes & MLIT_CLASSES.keys()):
        cause = "mixes MLIT's national L03-b with its urban L03-b-u, whose building classes differ"
        raise InputError(f"{ledger.source}: {cause}; give the files of one of them")
    return "MLIT's national L03-b: its 12 classes merged into 11, with one class for all buildings"


def _in_500m_cells(table: pd.DataFrame, ledger: Ledger) -> pd.Series:
    """A code is the 1 km code, a row digit and a column digit. The majority labels each 500 m cell, as in the paper."""
    ledger.note("10-digit codes read as 100 m cells; each 500 m cell takes its commonest label")
    if (classes := _mlit_classes(table)) is not None:
        ledger.note(_which_mlit_mesh(table.label, ledger))
        table = kept(table.assign(label=classes), classes.notna(), "outside MLIT's survey", ledger)
    table = kept(table, table.code.str.fullmatch("[0-9]{10}"), "no 100 m code", ledger)
    kilometre, within = np.divmod(table.code.astype("int64[pyarrow]").to_numpy(np.int64), 100)
    halves = np.column_stack(np.divmod(within, 10)) // _100M_CELLS_IN_500M
    cells = 2 * _parse_codes(pd.Series(kilometre), ledger)[:, :2] + halves
    return commonest(mesh.keys_of(cells), table.label)


def _parse_codes(codes: pd.Series, ledger: Ledger) -> NDArray[np.int64]:
    """Row, column and size of each code, [n, 3]."""
    which, distinct = pd.factorize(codes)
    try:
        parsed = [mesh.parse_id(str(code)) for code in distinct.tolist()]
    except InputError as error:
        raise InputError(f"{ledger.source}: {error}") from None
    return np.asarray(np.reshape(parsed, (-1, 3))[which], np.int64)
