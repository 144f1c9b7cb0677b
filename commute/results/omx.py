"""The matrix in the Open Matrix format (OMX 0.2), which transport models exchange."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

ROWS_AT_ONCE = 64


def write_omx(matrix: pd.DataFrame, path: Path, simulated: bool) -> None:
    """Write each numeric column as a square table from home to work, in which hidden pairs are 0.

    The lookup `zone` holds the zones' names, as integers if they all are.

    Args:
        matrix: The published matrix.
        path: The file to write.
        simulated: Whether to label it as simulated.
    """
    import h5py

    names = sorted({*matrix["home_zone"], *matrix["work_zone"]})
    numbered = all(name.isascii() and name.isdigit() and len(name) < 10 and str(int(name)) == name for name in names)
    zones = pd.Index(sorted(names, key=int) if numbered else names)
    ends, size = tuple(zones.get_indexer(matrix[end]) for end in ("home_zone", "work_zone")), len(zones)
    with path.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs.update(
            OMX_VERSION=np.bytes_("0.2"), SHAPE=np.array([size, size], np.int32), simulated=int(simulated)
        )
        lookup = np.array([int(name) for name in zones], np.int32) if numbered else np.char.encode(list(zones), "utf-8")
        file.create_group("lookup").create_dataset("zone", data=lookup)
        tables = file.create_group("data")
        for name, column in matrix.drop(columns=["home_zone", "work_zone"]).items() if size else ():
            values = csr_array((column.to_numpy(np.float32, na_value=0), ends), (size, size))
            chunks = (min(ROWS_AT_ONCE, size), size)
            table = tables.create_dataset(
                name, (size, size), np.float32, chunks=chunks, compression="gzip", compression_opts=1
            )
            table.attrs["CLASS"] = np.bytes_("CARRAY")  # readers built on PyTables list only such tables
            for first in range(0, size, ROWS_AT_ONCE):
                if (block := values[first : first + ROWS_AT_ONCE]).count_nonzero():
                    table[first : first + ROWS_AT_ONCE] = block.toarray()
