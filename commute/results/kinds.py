"""The kinds of file and folder that the commands write, by which each knows what it may replace."""

from dataclasses import replace

from hierembed.io.output_kinds import PERSONAL, PICTURE, FileKind, FolderKind, table_kind

_AGGREGATES = (
    *("run.json", "roads.npz", "map.html", "matrix.csv", "matrix.omx", "zones.geojson"),
    *("flows.geojson", "flows_home.geojson", "rail_flows.geojson", "rail_flows_home.geojson", "stations.geojson"),
)
_DEMO_INPUT = f"{PERSONAL}/input/truth.geojson"
_CHANGES = ("diff.json", "map.html", "flow_changes.geojson", "matrix_changes.csv", "rail_changes.geojson")

RESULTS = FolderKind("recovered commutes", PERSONAL, (*_AGGREGATES, PERSONAL), personal=False, unless=(_DEMO_INPUT,))
DEMO = FolderKind("the demo", _DEMO_INPUT, RESULTS.names, personal=False)
PUBLISHED = FolderKind(
    "published aggregates", "flows.geojson", _AGGREGATES, personal=False, unless=(PERSONAL, "link.json")
)
LINK = FolderKind("the users of a road", "link.json", (*_AGGREGATES, "link.json"), personal=False)
VALIDATION = FolderKind(
    "a validation", "validation.json", ("validation.json", "sites.csv", "scatter.png"), personal=False
)
_EXAMPLE = ("records.parquet", "towers.csv", "roads.geojson", "population.geojson", "counts.csv")
EXAMPLE = FolderKind("the example's inputs", "population.geojson", _EXAMPLE, personal=False)
DIFFERENCE = FolderKind("the changes between two periods", "diff.json", _CHANGES, personal=False)

_SCORED = [table_kind("scores", "user_id", score) for score in ("path_score", "f1")]
SCORES = FileKind("a table of scores", lambda path: any(kind.includes(path) for kind in _SCORED))
SUGGESTIONS = table_kind("suggested routes", "rank", "people", "common_share", personal=False)
PERSON_PLOT = PICTURE
FLOW_PLOT = replace(PICTURE, personal=False)
