"""Options of the land-use study. Standard library only, so that `--help` stays quick."""

from dataclasses import dataclass

from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions

MESH_CELL_M = 125  # blocks are made of whole cells of the mesh


@dataclass(frozen=True)
class LandUseOptions:
    """How labels are read and held out.

    Attributes:
        label_column: The column that holds the class, if it has none of the usual names.
        layer: The layer to read from a file that has several.
        crs: The coordinate system of a map file that does not declare one, such as `EPSG:6668`.
        encoding: The text encoding of a table or shapefile; UTF-8 or what the shapefile declares when not given.
        block_m: Side of the blocks that are held out whole; a multiple of 125.
        buffer_m: No place this close to a held-out place is trained on.
        seed: Fixes the splits. It has nothing to do with a model's seed, so every method gets the same ones.

    Raises:
        InputError: A value is out of its range, or the encoding is unknown.
    """

    label_column: str | None = None
    layer: str | None = None
    crs: str | None = None
    encoding: str | None = None
    block_m: int = 2_000
    buffer_m: float = 1_000.0
    seed: int = 0

    def __post_init__(self) -> None:
        ReadOptions(encoding=self.encoding)  # refuses an unknown encoding
        if self.block_m < MESH_CELL_M or self.block_m % MESH_CELL_M:
            raise InputError(f"block_m must be a multiple of {MESH_CELL_M}, not {self.block_m}")
        if not self.buffer_m >= 0:
            raise InputError(f"buffer_m must be 0 or more, not {self.buffer_m}")
        if self.seed < 0:
            raise InputError(f"seed must be 0 or more, not {self.seed}")
