"""Giving places their land-use labels, from polygons, points, mesh codes or MLIT's 100 m mesh."""

import unicodedata

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray

from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.positions import transformer_from
from hierembed.land_use.folds import positions_m, search_tree
from hierembed.places import mesh
from hierembed.places.land_classes import LAND_USE_M, MLIT_CLASSES, MLIT_NATIONAL_CLASSES
from hierembed.places.scheme import UNKNOWN, Places, Scheme

NEAREST_POINT_M = 125  # how far from a venue a labelled point may be
_POLYGONS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
_UNSURVEYED = ("0", "0000", "9999")


def label_places(scheme: Scheme, places: Places, table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """The places that `table` (from `read_labels`) gives a label, indexed by their position in `places`.

    Columns: `label`; `area`, equal for places that got it from the same polygon or mesh cell; and `row, column`, the
    125 m cell at the centre of that area.
    """
    table = _keep(table, table.label.fillna("") != "", "no label", ledger)
    table = table.assign(label=_one_spelling(table.label, ledger))
    if "code" in table:
        by_datum = [_on_datum(crs, places, rows, ledger) for crs, rows in table.groupby("crs")]
        found = pd.concat(by_datum or [table])
        found = found[~found.index.duplicated()]
    elif "geometry" in table:
        found = _from_geometry(scheme, places, table, ledger)
    else:
        found = _from_points(scheme, places, table.lon, table.lat, table.label, ledger)
    if not ledger.rows_kept:
        reasons = ", ".join(f"{rows:,} with {reason}" for reason, rows in ledger.dropped.items())
        raise InputError(f"{ledger.source}: no usable labels ({reasons or 'no rows'})")
    return found.sort_index()


def _keep(table: pd.DataFrame, usable: ArrayLike, reason: str, ledger: Ledger) -> pd.DataFrame:
    kept = table[np.asarray(usable, bool)]
    ledger.drop(reason, len(table) - len(kept))
    return kept


def _one_spelling(labels: pd.Series, ledger: Ledger) -> pd.Series:
    """Labels that differ only in case, width, spacing or a full stop are one class, under its commonest spelling."""
    spellings = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index.to_series()
    plain = spellings.map(lambda text: " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".。").split()))
    usual = labels.map(spellings.groupby(plain).transform("first")).astype(labels.dtype)
    ledger.repair("a label spelled another way", (usual != labels).sum())
    return usual


def _from_geometry(scheme: Scheme, places: Places, table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    kinds = shapely.get_type_id(table.geometry.to_numpy())
    is_area = np.isin(kinds, [*_POLYGONS, shapely.GeometryType.GEOMETRYCOLLECTION])
    if is_area.any():
        return _from_polygons(places, _keep(table, is_area, "no polygon", ledger), ledger)
    is_point = np.isin(kinds, [shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT])
    table = _keep(table, is_point & ~shapely.is_empty(table.geometry.to_numpy()), "no point or polygon", ledger)
    lon_lat, row = shapely.get_coordinates(table.geometry.to_numpy(), return_index=True)
    return _from_points(scheme, places, lon_lat[:, 0], lon_lat[:, 1], table.label.iloc[row], ledger)


def _from_polygons(places: Places, table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """A place takes the label of the polygon over its centre; of the smallest, where several overlap."""
    table = _keep(table, ~np.isinf(shapely.bounds(table.geometry.to_numpy())).any(1), "no valid coordinates", ledger)
    shapes = table.geometry.to_numpy().copy()
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    has_area = shapely.area(shapes) > 0
    ledger.repair("invalid polygon", (invalid & has_area).sum())
    labels = _keep(table, has_area, "an empty polygon", ledger).label.to_numpy()
    parts, row = shapely.get_parts(shapes[has_area], return_index=True)
    part, place = shapely.STRtree(shapely.points(places.lon, places.lat)).query(parts, predicate="intersects")
    anchors = mesh.cells_at(*shapely.get_coordinates(shapely.centroid(parts)).T)
    hits = _found(place, labels[row[part]], part, anchors[part]).assign(size=shapely.area(parts)[part])
    hits = hits.sort_values(["size", "label", "row", "column"])
    return hits[~hits.index.duplicated()].drop(columns="size")


def _from_points(
    scheme: Scheme, places: Places, lon: ArrayLike, lat: ArrayLike, labels: pd.Series, ledger: Ledger
) -> pd.DataFrame:
    """A place takes the commonest label among the points inside it. A venue has no inside, and takes the nearest."""
    points = pd.DataFrame({"lon": np.asarray(lon), "lat": np.asarray(lat), "label": labels.to_numpy()})
    if (points.lat.abs().between(90, 180, "right") & (points.lon.abs() <= 90)).mean() > 0.5:
        raise InputError(f"{ledger.source}: latitude and longitude are swapped; exchange the two columns")
    points = _keep(points, (points.lon.abs() <= 180) & (points.lat.abs() <= 90), "no valid coordinates", ledger)
    if scheme.columns:  # a position alone does not say which place it is
        spots = _commonest(points.lon.to_numpy() + 1j * points.lat.to_numpy(), points.label)
        tree = search_tree(positions_m(spots.index.to_numpy().real, spots.index.to_numpy().imag))
        gap_m, nearest = tree.query(positions_m(places.lon, places.lat), distance_upper_bound=NEAREST_POINT_M)
        found = pd.Series(spots.to_numpy()[nearest[np.isfinite(gap_m)]], np.flatnonzero(np.isfinite(gap_m)))
    else:
        rows, holders = scheme.locate(points)
        found = _commonest(places.find(holders.ids)[rows[rows != UNKNOWN]], points.label[rows != UNKNOWN])
        found = found.drop(UNKNOWN, errors="ignore")
    place = found.index.to_numpy()
    return _found(place, found.to_numpy(), place, mesh.cells_at(places.lon[place], places.lat[place]))


def _on_datum(crs: str, places: Places, table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """The same code is a cell 460 m away on the old Tokyo datum, so each place is looked up by its position there."""
    if not crs:
        return _from_mesh_codes(mesh.cells_at(places.lon, places.lat), table, ledger)
    ledger.note(f"mesh codes read on the Tokyo datum ({crs})")
    convert = transformer_from(crs).transform
    found = _from_mesh_codes(mesh.cells_at(*convert(places.lon, places.lat, direction="INVERSE")), table, ledger)
    anchors = mesh.cells_at(*convert(*mesh.centres(found[["row", "column"]].to_numpy())))
    return found.assign(area=mesh.keys_of(anchors), row=anchors[:, 0], column=anchors[:, 1])


def _from_mesh_codes(places: mesh.Cells, table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """A place takes the label of the smallest listed cell around it."""
    table = _keep(table, table.code.fillna("") != "", "no mesh code", ledger)
    table = table.assign(code=_plain_codes(table.code))
    if _is_100m_mesh(table):
        return _from_100m_mesh(places, table, ledger)
    cells = _parse_codes(table.code, ledger)
    found = pd.concat(
        _by_majority(places, cells[cells[:, 2] == size_m, :2], size_m, table.label[cells[:, 2] == size_m])
        for size_m in sorted({mesh.PLACE_M, *cells[:, 2].tolist()})
    )
    return found[~found.index.duplicated()]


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


def _from_100m_mesh(places: mesh.Cells, table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """A code is the 1 km code, a row digit and a column digit. The majority labels each 500 m cell, as in the paper."""
    ledger.note("10-digit codes read as 100 m cells; each 500 m cell takes its commonest label")
    if (classes := _mlit_classes(table)) is not None:
        ledger.note(_which_mlit_mesh(table.label, ledger))
        table = _keep(table.assign(label=classes), classes.notna(), "outside MLIT's survey", ledger)
    table = _keep(table, table.code.str.fullmatch("[0-9]{10}"), "no 100 m code", ledger)
    kilometre, within = np.divmod(table.code.astype("int64[pyarrow]").to_numpy(np.int64), 100)
    cells = 2 * _parse_codes(pd.Series(kilometre), ledger)[:, :2] + np.column_stack(np.divmod(within, 10)) // 5
    return _by_majority(places, cells, LAND_USE_M, table.label)


def _parse_codes(codes: pd.Series, ledger: Ledger) -> NDArray[np.int64]:
    """Row, column and size of each code, [n, 3]."""
    which, distinct = pd.factorize(codes)
    try:
        parsed = [mesh.parse_id(str(code)) for code in distinct.tolist()]
    except InputError as error:
        raise InputError(f"{ledger.source}: {error}") from None
    return np.asarray(np.reshape(parsed, (-1, 3))[which], np.int64)


def _by_majority(places: mesh.Cells, cells: mesh.Cells, size_m: int, labels: pd.Series) -> pd.DataFrame:
    """Give each place, as its 125 m cell, the commonest label of the `size_m` cell around it."""
    winners = _commonest(mesh.keys_of(cells), labels)
    around = mesh.coarsen(places, size_m)
    winner = winners.index.get_indexer(mesh.keys_of(around))
    place = np.flatnonzero(winner >= 0)
    anchors = mesh.cells_at(*mesh.centres(around[place], size_m))
    return _found(place, winners.to_numpy()[winner[place]], mesh.keys_of(anchors), anchors)


def _commonest(keys: ArrayLike, labels: pd.Series) -> pd.Series:
    """The commonest label of each key. Ties go to the label that sorts first, so the order of rows never matters."""
    key, distinct = pd.factorize(np.asarray(keys), sort=True)
    votes = pd.DataFrame({"key": key, "label": labels.array}).value_counts(sort=False).reset_index()
    winners = votes.sort_values(["count", "label", "key"], ascending=[False, True, True]).drop_duplicates("key")
    return pd.Series(winners.label.array, distinct[winners.key.to_numpy()])


def _found(place: NDArray[np.intp], labels: ArrayLike, areas: ArrayLike, anchors: mesh.Cells) -> pd.DataFrame:
    return pd.DataFrame({"label": labels, "area": areas, "row": anchors[:, 0], "column": anchors[:, 1]}, index=place)
