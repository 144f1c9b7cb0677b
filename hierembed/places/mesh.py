"""Japan's standard mesh (JIS X 0410), continued over the whole globe.

A cell is a (row, column) pair counted from the equator and Greenwich. The finest, nominally 125 m, spans 1/960° of
latitude by 1/640° of longitude; a cell of any other `size_m` is a square block of those. A point on an edge belongs
to the cell to its north or east.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hierembed.io.errors import InputError

Cells = NDArray[np.int64]  # [n, 2]: row, column

PLACE_M = 125
REGIONS_M = (80_000, 10_000, 1_000)
_PER_DEGREE = np.array([960, 640])
_EDGE_SLACK = 1e-7  # of a cell: 41 1/3 has no exact float, and must not fall just short of its edge
_KEY_SPAN = 1 << 20
_JAPAN = np.array([[20, 122], [46, 154]]) * _PER_DEGREE
_JIS_DIGITS = {80_000: 4, 10_000: 6, 1_000: 8, 500: 9, 250: 10, 125: 11}
_JIS_SIZES_M = {digits: size_m for size_m, digits in _JIS_DIGITS.items()}


def cells_at(lon: ArrayLike, lat: ArrayLike, size_m: int = PLACE_M) -> Cells:
    """Find the cell that holds each point.

    Args:
        lon: Longitudes in WGS84 degrees.
        lat: The matching latitudes.
        size_m: The nominal width of the cells, in metres.

    Returns:
        Rows and columns, [points, 2].
    """
    degrees = np.column_stack([lat, lon]).astype(np.float64, copy=False)
    return coarsen(np.floor(degrees * _PER_DEGREE + _EDGE_SLACK).astype(np.int64), size_m)


def coarsen(places: Cells, size_m: int) -> Cells:
    """Find the larger cell that holds each 125 m cell.

    Args:
        places: Rows and columns of 125 m cells, [n, 2].
        size_m: The nominal width of the larger cells, in metres.

    Returns:
        Rows and columns of the larger cells.
    """
    return places if size_m == PLACE_M else places // (size_m // PLACE_M)


def keys_of(cells: Cells) -> NDArray[np.int64]:
    """Number cells of one size, for sorting and joining.

    Args:
        cells: Rows and columns, [n, 2].

    Returns:
        One positive number for each.
    """
    return (cells[:, 0] + _KEY_SPAN // 2) * _KEY_SPAN + cells[:, 1] + _KEY_SPAN // 2


def cells_of(keys: NDArray[np.int64]) -> Cells:
    """Undo `keys_of`.

    Args:
        keys: The cells' numbers.

    Returns:
        Their rows and columns, [n, 2].
    """
    return np.column_stack([keys // _KEY_SPAN, keys % _KEY_SPAN]) - _KEY_SPAN // 2


def centres(cells: Cells, size_m: int = PLACE_M) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Find the centres of cells.

    Args:
        cells: Rows and columns, [n, 2].
        size_m: The nominal width of the cells, in metres.

    Returns:
        Longitudes and latitudes.
    """
    lat, lon = ((cells + 0.5) * (size_m // PLACE_M) / _PER_DEGREE).T
    return lon, lat


def bounds(cells: Cells, size_m: int = PLACE_M) -> NDArray[np.float64]:
    """Find the edges of cells.

    Args:
        cells: Rows and columns, [n, 2].
        size_m: The nominal width of the cells, in metres.

    Returns:
        West, south, east and north in degrees, [n, 4].
    """
    corners = [((cells + step) * (size_m // PLACE_M) / _PER_DEGREE)[:, ::-1] for step in (0, 1)]
    return np.hstack(corners)


def size_name(size_m: int) -> str:
    """Write a size for people to read.

    Args:
        size_m: The nominal width of the cells, in metres.

    Returns:
        For example `125m` or `10km`.
    """
    return f"{size_m}m" if size_m % 1_000 else f"{size_m // 1_000}km"


def ids_of(cells: Cells, size_m: int = PLACE_M) -> NDArray[np.str_]:
    """Name cells.

    Args:
        cells: Rows and columns, [n, 2].
        size_m: The nominal width of the cells, in metres.

    Returns:
        JIS codes within 20–46°N, 122–154°E. Elsewhere, and for sizes that JIS lacks, ids like `125m:39152:-47344`.
    """
    places = cells * (size_m // PLACE_M)
    in_japan = ((places >= _JAPAN[0]) & (places < _JAPAN[1])).all(1) & (size_m in _JIS_DIGITS)
    ids = np.empty(len(cells), dtype=object)
    ids[in_japan] = (_jis_codes(places[in_japan]) // 10 ** (11 - _JIS_DIGITS.get(size_m, 11))).astype(str)
    name = size_name(size_m)
    ids[~in_japan] = [f"{name}:{row}:{column}" for row, column in cells[~in_japan].tolist()]
    return ids.astype(str)


def parse_id(cell_id: str) -> tuple[int, int, int]:
    """Undo `ids_of` for one cell.

    Args:
        cell_id: The cell's id.

    Returns:
        Its row, its column and its size in metres.

    Raises:
        InputError: It is not such an id.
    """
    try:
        if ":" not in cell_id:
            return _parse_jis(cell_id)
        name, row, column = cell_id.split(":")
        return int(row), int(column), int(name.replace("km", "000").removesuffix("m"))
    except (KeyError, ValueError):
        raise InputError(f"{cell_id!r} is not a mesh code such as 53393599 or 1km:4894:-5918") from None


def _jis_codes(places: Cells) -> NDArray[np.int64]:
    row, column = places[:, 0], places[:, 1] - 100 * 640
    code = row // 640 * 100 + column // 640
    code = code * 100 + row % 640 // 80 * 10 + column % 640 // 80
    code = code * 100 + row % 80 // 8 * 10 + column % 80 // 8
    for half in (4, 2, 1):
        code = code * 10 + row // half % 2 * 2 + column // half % 2 + 1
    return code


def _parse_jis(code: str) -> tuple[int, int, int]:
    size_m = _JIS_SIZES_M[len(code)]
    row, column = int(code[:2]), int(code[2:4]) + 100
    steps = [(int(code[at]), int(code[at + 1]), side) for at, side in ((4, 8), (6, 10)) if at < len(code)]
    steps += [(*divmod(int(quarter) - 1, 2), 2) for quarter in code[8:]]
    for north, east, side in steps:
        if not (0 <= north < side and east < side):
            raise ValueError(code)
        row, column = row * side + north, column * side + east
    return row, column, size_m
