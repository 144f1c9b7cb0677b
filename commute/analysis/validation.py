"""Published flows against traffic counts."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from commute.analysis.count_sites import cross_sections
from commute.arrays import Floats
from commute.features import FeatureSource, Wanted, name_of
from commute.results import kinds
from commute.results.flows import edges_of
from commute.results.folder import Folder, Results, load_results
from commute.results.options import TRIPS
from commute.results.tally import HOURS
from commute.results.user_tables import as_amounts, read_user_table
from hierembed.io.errors import InputError
from hierembed.io.outputs import atomic_folder, write_json, write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = {
    "count": ("count", "counts", "volume", "observed", "flow", "vehicles", "aadt", "traffic", "people", "trips"),
    "road": ("road", "source_id", "source_ids", "road_id", "osm_id", "way_id", "link_id"),
    "site": ("site", "site_id", "counter", "station", "id", "name"),
    "lon": ("lon", "lng", "longitude"),
    "lat": ("lat", "latitude"),
    "direction": ("direction", "bearing", "heading"),
    "hour": ("hour",),
}
SITES = Wanted("counting sites", "Point|Line", "count")
COMPASS = ("n", "ne", "e", "se", "s", "sw", "w", "nw")
GOOD_GEH = 5.0  # the usual bound for a good fit to an hourly count
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Validation:
    """The flows at each counting site beside its count.

    Attributes:
        sites: One row for each row of the counts: `site`, the road's `source_ids` and `name`, `count`, the published
            flow as `modelled` with its `geh`, and the same after scaling as `scaled` and `geh_scaled`. `status` is
            `compared`, `hidden` (too few people), `no road` or `no count`; only the first kind is scored.
        summary: The number of sites by status, `r2` (the squared correlation), the `scale` that makes the totals
            equal, and the share of sites with a GEH under 5 and the median GEH, before and after scaling.
    """

    sites: pd.DataFrame
    summary: dict[str, Any]

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draw the flows against the counts.

        Args:
            path: Where to save the picture, if anywhere. Its suffix chooses the format.

        Returns:
            The Matplotlib figure.
        """
        from commute.analysis.plots import save_figure
        from hierembed.maps import style

        sites, summary = self.sites[self.sites["status"] == "compared"], self.summary
        as_trips = summary["unit"] == "trips"
        flow, share = ("modelled", "geh_under_5") if as_trips else ("scaled", "geh_under_5_scaled")
        top = 1.08 * max(sites[["count", flow]].max().max(), 1)
        count = np.linspace(0, top, 200)
        middle, reach = count + GOOD_GEH**2 / 4, GOOD_GEH * np.sqrt(count + GOOD_GEH**2 / 16)
        with style.new_figure(5.5, 5.5) as figure:
            axes = figure.subplots()
            axes.fill_between(count, middle - reach, middle + reach, color=style.MISSING, label="GEH under 5")
            axes.plot([0, top], [0, top], color=style.INK, lw=0.8, label="Equal")
            axes.scatter(sites["count"], sites[flow], 16, style.CATEGORIES[0], alpha=0.8, label="Counting site")
            unit = "Commuting trips on a weekday" if as_trips else f"People in the records × {summary['scale']:.3g}"
            axes.set(xlim=(0, top), ylim=(0, top), xlabel="Traffic count", ylabel=unit, aspect="equal")
            fit = "" if summary["r2"] is None else f"R² {summary['r2']:.2f}, "
            title = f"Flows against counts{' (simulated data)' * summary['simulated']}"
            axes.set_title(f"{title}\n{fit}GEH under 5 at {summary[share]:.0%} of {len(sites):,} sites")
            axes.legend(loc="upper left")
            save_figure(figure, path, kinds.FLOW_PLOT)
        return figure

    def save(self, folder: Folder) -> None:
        """Write `sites.csv`, `scatter.png` and `validation.json`.

        Args:
            folder: Where to write. An earlier validation there moves to `FOLDER.earlier-N`.

        Raises:
            InputError: If the folder holds something else that would be displaced.
        """
        with atomic_folder(Path(folder), kinds.VALIDATION) as staging:
            write_table(self.sites.round(2), staging / "sites.csv")
            self.plot(staging / "scatter.png")
            write_json({"format_version": FORMAT_VERSION, **self.summary}, staging / "validation.json")


def validate(results: Folder | Results, counts: FeatureSource, trip: str = "both") -> Validation:
    """Compare the published flows with traffic counts. Only published values are used.

    Args:
        results: A folder of results or of published aggregates. Its `trips` are compared if it has them, else its
            `people`; publish it with `mode="motor"` to compare with counts of vehicles.
        counts: A table or map file with `count` and either `road` (an id or name), `lon` and `lat`, or a geometry. A
            `direction` (a compass point or degrees from north) and an `hour` (0 to 23) narrow a row to those.
        trip: `to_work`, `to_home` or `both`, whichever the counts cover.

    Returns:
        Each site's flow beside its count, and the measures of fit.

    Raises:
        InputError: If the counts cannot be read, or no site lies on a published flow.
    """
    if trip not in (*TRIPS, "both"):
        raise InputError(f"unknown trip {trip!r}; use one of {', '.join(TRIPS)}, both")
    results, name = load_results(results), name_of(counts, "counts")
    table, roads = read_user_table(counts, "counts", COLUMNS, "count", SITES), results.roads
    if not ({"road", "geometry"} & set(table) or {"lon", "lat"} <= set(table)):
        raise InputError(f"{name}: does not say where the counts are; give a `road` column, or `lon` and `lat`")
    table = table.reindex(columns=[*COLUMNS, "geometry"])
    unit, count = "trips" if results.run["population"] else "people", as_amounts(table["count"], name)
    sections = cross_sections(roads, table, _headings(table["direction"], name))
    modelled = _modelled(results, TRIPS if trip == "both" else (trip,), unit, sections, _hours(table["hour"], name))
    nearest = sections.groupby("site")["edge"].first()
    on_road = np.isin(np.arange(len(table)), nearest.index)
    status = np.select([np.isnan(count), ~on_road, np.isnan(modelled)], ["no count", "no road", "hidden"], "compared")
    if not on_road.any():
        raise InputError(f"{name}: no site is on a road; check the ids, or that longitude and latitude are not swapped")
    if not (used := status == "compared").any():
        raise InputError(f"{name}: no site is on a road with enough people to be shown; count on busier roads")
    scale = count[used].sum() / modelled[used].sum()
    segments = roads.edges.segment[nearest]
    sites = pd.DataFrame({"site": table["site"].astype("string").fillna(pd.Series(table.index + 1).astype(str))})
    sites.loc[on_road, ["source_ids", "name"]] = np.column_stack([roads.source_ids(segments), roads.names(segments)])
    sites = sites.join(table[["direction", "hour"]].dropna(axis=1, how="all")).assign(
        status=status,
        count=count,
        modelled=modelled,
        geh=_geh(modelled, count),
        scaled=scale * modelled,
        geh_scaled=_geh(scale * modelled, count),
    )
    about = {"simulated": results.run["simulated"], "unit": unit, "mode": results.run["mode"], "trip": trip}
    return Validation(sites, about | {"sites": sites["status"].value_counts().to_dict()} | _scores(sites[used], scale))


def _geh(modelled: Floats, counted: Floats) -> Floats:
    """Return the GEH statistic, a difference that is scaled so that small and large flows can share one bound."""
    return np.asarray(np.abs(modelled - counted) * np.sqrt(2 / np.maximum(modelled + counted, 1e-9)))


def _scores(sites: pd.DataFrame, scale: float) -> dict[str, Any]:
    varied = len(sites) > 2 and sites[["count", "modelled"]].nunique().min() > 1
    scores = {"r2": round(float(sites["count"].corr(sites["modelled"]) ** 2), 4) if varied else None}
    for suffix in ("", "_scaled"):
        scores[f"geh_under_5{suffix}"] = round(float((sites[f"geh{suffix}"] < GOOD_GEH).mean()), 4)
        scores[f"median_geh{suffix}"] = round(float(sites[f"geh{suffix}"].median()), 2)
    return scores | {"scale": float(f"{scale:.4g}")}


def _hours(text: "pd.Series[Any]", name: str) -> Floats:
    hours = as_amounts(text.astype("string").str.replace(r"(:00){1,2}$", "", regex=True), name)
    if (bad := (hours % 1 > 0) | (hours > 23)).any():
        raise InputError(f"{name}: {text[bad].iloc[0]!r} is not an hour; give the one that starts the count, 0 to 23")
    return hours


def _headings(text: "pd.Series[Any]", name: str) -> Floats:
    """Return (sites, 2) unit vectors east and north; NaN for both directions."""
    short = text.astype("string").str.lower().str.replace(r"orth|outh|ast|est|bound|^both$|b$|[\s-]", "", regex=True)
    degrees = short.map(lambda point: str(COMPASS.index(point) * 45) if point in COMPASS else point, "ignore")
    try:
        angle = as_amounts(degrees, name)
    except InputError:
        raise InputError(
            f"{name}: a direction must be a compass point such as NE, degrees from north, or both"
        ) from None
    if np.nanmax(angle, initial=0) in (1, 2):
        raise InputError(f"{name}: the directions look like codes, not degrees; give compass points such as NE")
    return np.column_stack([np.sin(np.radians(angle)), np.cos(np.radians(angle))])


def _modelled(results: Results, trips: tuple[str, ...], unit: str, sections: pd.DataFrame, hours: Floats) -> Floats:
    """For each site, the median flow in its hour of those of its cross-sections that have one; NaN if none has."""
    columns = ["people", *(f"people_{hour:02d}" for hour in range(HOURS))]
    column = np.nan_to_num(hours + 1).astype(int)[sections["site"]]
    flow = np.zeros(len(sections))
    for flows in map(results.read_flows, trips):
        people = pd.DataFrame(flows).reindex(columns=columns).to_numpy(float, na_value=0)
        scale = flows[unit].to_numpy(float) / people[:, 0] if len(flows) else people[:, 0]
        row = pd.Index(edges_of(flows, results.roads)).get_indexer(sections["edge"])
        shown = row >= 0
        flow[shown] += people[row[shown], column[shown]] * scale[row[shown]]
    totals = sections.assign(flow=flow).groupby(["site", "section"])["flow"].sum()
    return np.asarray(totals[totals > 0].groupby("site").median().reindex(range(len(hours))))
