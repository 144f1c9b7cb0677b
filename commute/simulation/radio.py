"""Simulated towers, and which of them serves a phone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from commute.arrays import Floats, Ints
from commute.roads.network import Roads

RIVALS = 12  # the nearest towers, among which a phone chooses
WAVES = 4
BEAM_DB, BEHIND_DB = 12, 25  # 3GPP's antenna: the loss one beam width off the azimuth, and the most


@dataclass(frozen=True)
class RadioOptions:
    """Simulated towers. The strongest signal serves a phone: path loss, plus power, shadows and fading.

    Attributes:
        tower_spacing_m: The distance between towers in the densest part; up to twice that on the outskirts.
        regularity: The least distance between towers, as a share of the spacing.
        path_loss_exponent: How fast a signal falls with distance.
        power_db: The standard deviation of the towers' powers.
        shadow_db: That of the shadows, which stay in one place.
        fading_db: That of the fading, which differs from record to record.
        unlisted_share: The share of cells that are left out of the tower table.
        sectors: The cells on each tower. With more than one, each has an azimuth.
        beam_width: The width of a sector's beam, in degrees.
    """

    tower_spacing_m: float = 600.0
    regularity: float = 0.7
    path_loss_exponent: float = 3.5
    power_db: float = 2.0
    shadow_db: float = 4.0
    fading_db: float = 4.0
    unlisted_share: float = 0.0
    sectors: int = 1
    beam_width: float = 65.0


@dataclass(frozen=True, eq=False)
class Radio:
    """Simulated towers, with the power, shadows and antennas of each."""

    options: RadioOptions
    tree: KDTree
    power_db: Floats  # (towers,)
    waves: Floats  # (towers, WAVES, 3): the wave vector and phase of each tower's shadow pattern
    azimuth: Floats  # (towers, sectors) in degrees

    @classmethod
    def over(cls, roads: Roads, options: RadioOptions, rng: np.random.Generator) -> Self:
        """Return towers that cover some roads.

        Args:
            roads: The road network.
            options: Their spacing and signals.
            rng: The source of random numbers.
        """
        xy = _tower_positions(roads, options, rng)
        waves = rng.normal(0, [1 / 250, 1 / 250, 10], (len(xy), WAVES, 3))
        power_db, azimuth = rng.normal(0, options.power_db, len(xy)), np.zeros((len(xy), 1))
        if options.sectors > 1:
            azimuth = (rng.integers(360, size=(len(xy), 1)) + np.arange(options.sectors) * 360 // options.sectors) % 360
        return cls(options, KDTree(xy), power_db, waves, azimuth)

    def serving(self, xy: Floats, rng: np.random.Generator) -> Ints:
        """Return the cell that serves each record: its tower times the number of sectors, plus its sector.

        Args:
            xy: Where each record is made.
            rng: The source of random numbers.
        """
        places, place = np.unique(xy[:, 0] + 1j * xy[:, 1], return_inverse=True)
        xy = np.column_stack([places.real, places.imag])
        distance_m, tower = self.tree.query(xy, np.arange(min(RIVALS, self.tree.n)) + 1)
        phase = np.einsum("prwk,pk->prw", self.waves[tower], np.column_stack([xy, np.ones(len(xy))]))
        shadow_db = self.options.shadow_db * np.sin(phase).sum(axis=-1) * np.sqrt(2 / WAVES)
        loss_db = 10 * self.options.path_loss_exponent * np.log10(np.hypot(distance_m, 50))
        signal_db, sectors = (self.power_db[tower] + shadow_db - loss_db)[..., None], self.options.sectors
        if sectors > 1:
            bearing = np.degrees(np.arctan2(*np.moveaxis(xy[:, None] - self.tree.data[tower], -1, 0)))
            off = (bearing[..., None] - self.azimuth[tower] + 180) % 360 - 180
            signal_db = signal_db - np.minimum(BEAM_DB * (off / self.options.beam_width) ** 2, BEHIND_DB)
        strongest = rng.normal(signal_db.reshape(len(xy), -1)[place], self.options.fading_db).argmax(axis=1)
        return np.asarray(tower[place, strongest // sectors] * sectors + strongest % sectors)


def _tower_positions(roads: Roads, options: RadioOptions, rng: np.random.Generator) -> Floats:
    """Darts thrown near the roads, each kept unless an earlier one is too close."""
    spacing_m = options.tower_spacing_m
    squares = np.unique(np.floor(roads.point_xy / max(spacing_m, 500)), axis=0)
    count = int(len(squares) * max(500 / spacing_m, 1) ** 2 * (1 + 6 * options.regularity**3)) + 2
    darts = (squares[rng.integers(len(squares), size=count)] + rng.random((count, 2))) * max(spacing_m, 500)
    from_centre_m = np.hypot(*(darts - np.median(roads.junction_xy, axis=0)).T)
    clear_m = options.regularity * spacing_m * (1 + (from_centre_m / from_centre_m.max()))
    kept = np.ones(count, bool)
    for dart, near in enumerate(KDTree(darts).query_ball_point(darts, clear_m)):
        if kept[dart]:
            kept[[other for other in near if other > dart]] = False
    return np.asarray(darts[kept])
