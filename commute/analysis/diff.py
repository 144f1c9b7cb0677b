"""The change between two periods, and whether it is larger than noise, from their published values alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.analysis.diff_page import change_page
from commute.analysis.pairing import paired_flows
from commute.results import kinds
from commute.results.folder import STATE, Folder, Results, load_results
from commute.results.matrix import count_zones
from commute.results.privacy import ROUND_TO, STANDARD_ERRORS, uncertainty
from hierembed.io.errors import InputError
from hierembed.io.geojson import write_geojson
from hierembed.io.outputs import atomic_folder, write_json, write_table

FORMAT_VERSION = 2
LEAST_STRETCHES, LEAST_LENGTH_M = 100, 20_000  # shown in both periods, for the noise to be measured from them
NOISE_MARGIN = 2.0  # the measured variance is doubled, since errors have long tails
LEAST_NOISE = 0.2  # as a share of the variance of independent counts
SAME_ZONE = 0.01  # two polygons of one name are the same zone if they differ by less than this share of its area


@dataclass(frozen=True)
class Difference:
    """The change on each stretch of road, rail hop and zone pair that either period shows, clear changes first.

    Each table has the published `before` and `after`, and their `change`. Where one period hides its count, that count
    and `change` are empty, and `change_at_least` is the smallest change that the other allows; elsewhere it equals
    `change`. `clear` is true where the change exceeds its `uncertainty`, even after allowing for a different number
    of people in the two periods.

    Attributes:
        flows: Roads, on the way to work.
        matrix: Zone pairs.
        before: The first period's results.
        after: The second period's.
        rail: Hops between neighbouring stations.
    """

    flows: gpd.GeoDataFrame
    matrix: pd.DataFrame
    before: Results
    after: Results
    rail: gpd.GeoDataFrame

    @property
    def periods(self) -> tuple[str, str]:
        """The dates of the two periods, or else "before" and "after"."""
        return self.before.run["period"] or "before", self.after.run["period"] or "after"

    @property
    def simulated(self) -> bool:
        """Whether either period's records are simulated."""
        return bool(self.before.run["simulated"] or self.after.run["simulated"])

    def summary(self) -> str:
        """Return a few sentences, one to a line, with the clear changes first."""
        runs, clear = (self.before.run, self.after.run), self.flows["clear"]
        change, km = self.flows["change_at_least"], self.flows["length_m"] / 1e3
        people = [f"{run['people_routed']:,}" if run["people_routed"] else "few" for run in runs]
        found = (
            f"Clear changes: {km[clear & (change > 0)].sum():,.1f} km of road gained people and "
            f"{km[clear & (change < 0)].sum():,.1f} km lost some, of {km.sum():,.1f} km shown in either period."
        )
        pairs = f"{self.matrix['clear'].sum():,} of {len(self.matrix):,} zone pairs"
        hops = f" and {self.rail['clear'].sum():,} of {len(self.rail):,} rail hops" if len(self.rail) else ""
        if not clear.any():
            found = f"No clear change on the {km.sum():,.1f} km of road shown in either period."
        lines = [
            found if len(km) else "No road has enough people to be shown in either period.",
            f"{pairs}{hops} changed clearly.",
            "A change is clear if it exceeds its uncertainty. Chance alone does that on up to one road in twenty.",
            f"People routed: {people[0]} before, {people[1]} after. A change that this explains is not called clear.",
        ]
        if unsure_km := km[clear & self.flows["ambiguous"]].sum():
            lines.append(
                f"On {unsure_km:,.1f} km of the clear changes, the records cannot tell the road from one beside it."
            )
        if runs[0]["method"] != runs[1]["method"]:
            lines.append(f"The methods differ ({runs[0]['method']} and {runs[1]['method']}), which changes flows too.")
        if runs[0]["software_version"] != runs[1]["software_version"]:
            lines.append("Different releases wrote the two folders, which changes flows too.")
        return "\n".join(lines)

    def save(self, folder: Folder) -> None:
        """Write the tables of changes, `map.html` and `diff.json`.

        Args:
            folder: Where to write. Earlier changes there move to `FOLDER.earlier-N`.

        Raises:
            InputError: If the folder holds something else that would be displaced.
        """
        runs = {"before": _without_hidden(self.before.run), "after": _without_hidden(self.after.run)}
        simulated = self.simulated
        with atomic_folder(Path(folder), kinds.DIFFERENCE) as staging:
            write_geojson([self.flows.round(3)], staging / "flow_changes.geojson", simulated)
            if len(self.rail):
                write_geojson([self.rail], staging / "rail_changes.geojson", simulated)
            write_table(self.matrix, staging / "matrix_changes.csv")
            (staging / "map.html").write_text(change_page(self), encoding="utf-8")
            write_json({"format_version": FORMAT_VERSION, "simulated": simulated, **runs}, staging / "diff.json")


def _without_hidden(run: dict[str, Any]) -> dict[str, Any]:
    """Version 1 of `run.json` says enough about what is hidden to give some of it away."""
    return {name: value for name, value in run.items() if name != "hidden"}


def diff_results(before: Folder | Results, after: Folder | Results) -> Difference:
    """Compare the flows to work and the zone matrices of two periods.

    Args:
        before: A folder of results or of published aggregates.
        after: Another. Its roads may differ, as after a new road has opened.

    Returns:
        The change on each road, rail hop and zone pair that either period shows.

    Raises:
        InputError: If the two have different zones, or count different modes or the users of different roads.
    """
    before, after = load_results(before), load_results(after)
    counted = [(run["mode"], run["link"] and run["link"]["road"]) for run in (before.run, after.run)]
    if counted[0] != counted[1]:
        raise InputError(f"{before.folder} and {after.folder} count different modes or roads' users; make them alike")
    old, new = _matrices(before, after)
    matrix = _side_by_side(old, new, ["home_zone", "work_zone"])
    hop = ["line", "from_station", "to_station"]
    lines = pd.concat([after.rail_flows, before.rail_flows])[[*hop, "geometry"]].drop_duplicates(hop)
    rail = lines.merge(_side_by_side(before.rail_flows, after.rail_flows, hop), on=hop)
    flows = paired_flows(before.flows, after.flows)
    flows = _with_change(flows, before.run, after.run, _share_of_noise(flows))
    matrix, rail = (_with_change(table, before.run, after.run) for table in (matrix, rail))
    return Difference(flows, matrix, before, after, rail)


def _side_by_side(before: pd.DataFrame, after: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    old, new = (pd.DataFrame(table[[*key, "people"]]).drop_duplicates(key) for table in (before, after))
    return old.rename(columns={"people": "before"}).merge(new.rename(columns={"people": "after"}), how="outer", on=key)


def _matrices(before: Results, after: Results) -> list[pd.DataFrame]:
    """Return both matrices on the same zones. Of two sizes that were chosen automatically, the larger is used."""
    both = before, after
    sizes = [results.run["zone_size_m"] for results in both]
    if sizes[0] == sizes[1] and (sizes[0] or _same_polygons(before, after)):
        return [before.matrix, after.matrix]
    advice = "`commute publish` both with the same --zones"
    if all(sizes):
        finer, size_m = both[int(np.argmin(sizes))], max(sizes)
        if all(results.run["zone_size_chosen"] for results in both) and (finer.folder / STATE).is_dir():
            coarser, _ = count_zones(finer, None, finer.run["min_people"], size_m, finer.run["mode"])
            return [coarser if results is finer else results.matrix for results in both]
        advice = f"`commute publish` both with --zone-size-m {size_m}"
    raise InputError(f"{before.folder} and {after.folder} have different zones; {advice}")


def _same_polygons(before: Results, after: Results) -> bool:
    """Whether all zones have the same names, and the published ones the same shapes. Version 1 tells only of those."""
    names = [results.run["zone_names_digest"] for results in (before, after)]
    if all(names) and names[0] != names[1]:
        return False
    old, new = (results.zones.dropna(subset="geometry") for results in (before, after))
    old_areas, new_areas = (shapely.make_valid(zones.geometry.to_numpy()) for zones in (old, new))
    named_alike = pd.Index(new["zone"]).get_indexer(old["zone"])
    shared = old_areas[named_alike >= 0]
    apart = shapely.area(shapely.symmetric_difference(shared, new_areas[named_alike[named_alike >= 0]]))
    renamed = shapely.STRtree(new_areas).query(shapely.point_on_surface(old_areas[named_alike < 0]), "within").size
    return bool((apart <= SAME_ZONE * shapely.area(shared)).all() and (all(names) or not renamed))


def _share_of_noise(flows: pd.DataFrame) -> float:
    """Return how much of the variance of independent counts to allow for on roads.

    The uncertainties of two counts add up if the periods have different people. With the same people they differ far
    less, and that shows in the flows themselves. Real changes only make the estimate more cautious.
    """
    before, after, length_m = flows[["before", "after", "length_m"]].dropna().to_numpy(float).T
    if len(before) < LEAST_STRETCHES or length_m.sum() < LEAST_LENGTH_M:
        return 1.0
    squared_errors = np.minimum((after - before) ** 2 / (after + before), STANDARD_ERRORS**2)
    return float(np.clip(NOISE_MARGIN * np.average(squared_errors, weights=length_m), LEAST_NOISE, 1))


def _with_change(
    table: pd.DataFrame, run_before: dict[str, Any], run_after: dict[str, Any], share_of_noise: float = 1.0
) -> pd.DataFrame:
    before, after = table["before"].astype("Int64"), table["after"].astype("Int64")
    old, new = _nearest_possible(before, after, run_before), _nearest_possible(after, before, run_after)
    old_noise, new_noise = uncertainty(share_of_noise * old), uncertainty(share_of_noise * new)
    least, noise = new - old, np.hypot(old_noise, new_noise).astype(int)
    people = run_before["people_routed"], run_after["people_routed"]
    growth = people[1] / people[0] if all(people) and not run_after["link"] else 1.0
    clear = (np.abs(least) > noise) & ((new - growth * old) * np.sign(least) > np.hypot(growth * old_noise, new_noise))
    table = table.assign(before=before, after=after, change=after - before, change_at_least=least)
    order = np.lexsort((-np.abs(least), ~clear))
    return table.assign(uncertainty=noise, clear=clear).iloc[order].reset_index(drop=True)


def _nearest_possible(counts: "pd.Series[Any]", others: "pd.Series[Any]", run: dict[str, Any]) -> Any:
    """Fill each hidden count with the value nearest to the other period's that it may have."""
    most = -(-(run["min_people"] - 1) // ROUND_TO) * ROUND_TO
    return counts.fillna(others.clip(upper=most)).to_numpy(int)
