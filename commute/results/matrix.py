"""The home-to-work matrix, and the homes and workplaces of each zone."""

from dataclasses import dataclass, replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.arrays import Flags, Ints
from commute.features import FeatureSource
from commute.options import MIN_PEOPLE
from commute.recovery.tables import Recovery
from commute.results.folder import Results
from commute.results.options import MODES, ZONE_SIZES_M, PublishOptions
from commute.results.privacy import blurred, cross, how_much_hidden, published, split
from commute.results.tally import Tally, Travellers, with_gaps
from commute.results.zones import in_cells, in_polygons, read_zones

DISTANCE_STEP_KM = 0.5  # medians are rounded, since each is one person's value


def count_zones(
    recovery: Recovery | Results,
    zones: FeatureSource | None = None,
    min_people: int = MIN_PEOPLE,
    zone_size_m: int | None = None,
    mode: str | None = None,
) -> tuple[pd.DataFrame, gpd.GeoDataFrame]:
    """Count the routed people by the zones of their home and workplace, under the privacy rule.

    Args:
        recovery: The routes, in memory or in a folder.
        zones: Polygons, as for `read_zones`. A place in none counts as `(outside)`. By default zones are mesh cells.
        min_people: Smaller counts are hidden.
        zone_size_m: The side of the cells; by default the smallest at which most people are shown.
        mode: Counts only the people who commute this way.

    Returns:
        The matrix and the zones, with the columns of `matrix.csv` and `zones.geojson`. Each frame's `attrs["hidden"]`
        says how much was hidden, and the matrix's `attrs["zone_size_m"]` which cells were used.

    Raises:
        InputError: If an option is impossible or the zones cannot be read.
    """
    options = PublishOptions(min_people, zone_size_m, mode=mode)
    pairs = Pairs.of(recovery.people, zones, options)
    return pairs.matrix(recovery.people, Travellers.of(recovery.people), options), pairs.zones(options)


@dataclass(frozen=True)
class Pairs:
    """Some people's pairs of home and work zones."""

    person: Ints  # rows of `people`
    pair: Ints  # for each of them, a row of `ends`
    ends: Ints  # (pairs, 2) rows of `areas`
    areas: gpd.GeoDataFrame
    size_m: int | None  # of the zones, if they are mesh cells
    min_people: int
    total: int  # the number of people, as published

    @classmethod
    def of(
        cls, people: pd.DataFrame, zones: FeatureSource | None, options: PublishOptions, only: Flags | None = None
    ) -> "Pairs":
        """Find people's pairs of zones.

        Args:
            people: As in `Recovery`.
            zones: Polygons. Without them the zones are mesh cells: the smallest that show most people, unless `options`
                gives a size.
            options: The threshold and the size of the cells.
            only: Flags the people to pair. The default is everybody who was routed.

        Returns:
            Their pairs.
        """
        person = np.flatnonzero(people["status"] == "ok" if only is None else only)
        lonlat = np.concatenate(
            [people[[f"{end}_lon", f"{end}_lat"]].to_numpy(float)[person] for end in ("home", "work")]
        )
        total = int(published(len(person), options.min_people))

        def on(zone: Ints, areas: gpd.GeoDataFrame, size_m: int | None) -> Pairs:
            home, work = zone.reshape(2, -1).astype(np.int64)
            keys, pair = np.unique(home * len(areas) + work, return_inverse=True)
            ends = np.column_stack(np.divmod(keys, max(len(areas), 1)))
            return cls(person, pair, ends, areas, size_m, options.min_people, total)

        if zones is not None:
            return on(*in_polygons(lonlat, read_zones(zones)), None)
        tried = []
        for size_m in [options.zone_size_m] if options.zone_size_m else ZONE_SIZES_M:
            tried.append(on(*in_cells(lonlat, size_m), size_m))
            if tried[-1].shown.sum() > total / 2:
                break
        return max(tried, key=lambda pairs: pairs.shown.sum())

    @cached_property
    def people(self) -> Ints:
        """The true count of each pair."""
        return np.bincount(self.pair, minlength=len(self.ends))

    @cached_property
    def shown(self) -> Ints:
        """The published count of each pair."""
        return self._split(self.total, self.people)

    def _split(self, total: int, people: Ints) -> Ints:
        large, shown = people >= self.min_people, np.zeros(len(people), np.int64)
        if large.any():
            shown[large] = split([total], [people[large]], self.min_people, people[~large].sum())[0]
        return shown

    def of_some(self, chosen: Flags, total: int) -> "Pairs":
        """Return the pairs of the chosen ones among these people, whose published number is `total`."""
        return replace(self, person=self.person[chosen], pair=self.pair[chosen], total=total)

    def by_mode(self, travellers: Travellers) -> Ints:
        """Return the published number of people for each mode."""
        return self._split(self.total, np.bincount(travellers.mode[self.person], minlength=len(MODES)))

    def by_zone(self, end: int) -> Ints:
        """Return each zone's published homes (`end` 0) or workplaces (1).

        A zone's total is its shown pairs plus the others, and those others are parts of all that the matrix hides.
        """
        listed, everybody, hidden = (
            np.bincount(self.ends[:, end], people, len(self.areas)).astype(np.int64)
            for people in (self.shown, self.people, self.people * (self.shown == 0))
        )
        rest = np.where(listed > 0, blurred(hidden, self.min_people), hidden).astype(np.int64)
        rest = np.where(rest >= self.min_people, np.maximum(everybody - listed, self.min_people), rest)
        more = self._split(self.total - int(self.shown.sum()), rest)
        return np.where((more > 0) | (rest == 0), listed + more, 0)

    def named(self, counts: pd.DataFrame) -> pd.DataFrame:
        """Put `home_zone` and `work_zone` before columns that are indexed by pair, and the largest pair first."""
        names = self.areas["zone"].to_numpy(object)[self.ends[counts.index]]
        matrix = pd.DataFrame(names, counts.index, ["home_zone", "work_zone"], dtype=str).join(counts)
        matrix = matrix.sort_values("people", ascending=False, kind="stable", ignore_index=True)
        matrix.attrs = {"hidden": how_much_hidden(matrix["people"].to_numpy(), self.total), "zone_size_m": self.size_m}
        return matrix

    def matrix(self, people: pd.DataFrame, travellers: Travellers, options: PublishOptions) -> pd.DataFrame:
        """Return the published matrix, with its counts by mode and by hour of departure."""
        trips = people.reindex(columns=["departure_h", "length_m", "duration_min"]).iloc[self.person].astype(float)
        tally, rows = Tally(len(self.ends), travellers), np.flatnonzero(self.shown)
        tally.add(self.person, self.pair, trips["departure_h"].to_numpy(), np.ones(len(trips)))
        cells, by_mode = tally.by_hour_and_mode(rows).sum(axis=1), self.by_mode(travellers)
        modes = cross(np.array([self.total]), self.shown[rows][None], by_mode[None], cells[None], self.min_people)[0]
        counts = tally.columns(rows, self.shown[rows], modes, options)
        counted = np.ones(len(trips), bool)
        if options.mode:
            # Where a few others are counted with this mode, a median of its own would give them away.
            whole = np.isin(self.pair, rows[modes[:, MODES.index(options.mode)] == self.shown[rows]])
            counted = whole | (travellers.mode[self.person] == MODES.index(options.mode))
        groups = trips[counted].groupby(self.pair[counted])
        medians = groups.median().where(groups.count() >= self.min_people).reindex(counts.index)
        first = len(counts.columns) - len(counts.filter(like="people_").columns)
        counts.insert(first, "distance_km", (medians["length_m"] / 1e3 / DISTANCE_STEP_KM).round() * DISTANCE_STEP_KM)
        counts.insert(first + 1, "duration_min", medians["duration_min"].round())
        matrix = self.named(counts)
        if options.mode:
            matrix.attrs["hidden"] = how_much_hidden(counts["people"].to_numpy(), by_mode[MODES.index(options.mode)])
        return matrix

    def zones(self, options: PublishOptions) -> gpd.GeoDataFrame:
        """Return the published zones. One mode's totals are left empty, since the others' would follow."""
        homes, workplaces = (self.by_zone(end) * (options.mode is None) for end in (0, 1))
        return self.zones_with(homes, workplaces, np.flatnonzero(self.shown))

    def zones_with(self, homes: Ints, workplaces: Ints, pairs: Ints) -> gpd.GeoDataFrame:
        """Return the zones that have a published total or are an end of one of these pairs."""
        counts = {"homes": homes, "workplaces": workplaces}
        rows = np.union1d(np.flatnonzero(homes + workplaces), self.ends[pairs])
        zones = self.areas.assign(**{name: with_gaps(shown) for name, shown in counts.items()})
        zones = zones.iloc[rows].reset_index(drop=True)
        zones.attrs["hidden"] = {name: how_much_hidden(shown, self.total) for name, shown in counts.items()}
        return zones
