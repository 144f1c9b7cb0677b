"""Results folders of every format version open with every command. Never regenerate them."""

from pathlib import Path

import pandas as pd
import pytest

import commute

STORED = sorted(Path(__file__).parents[2].glob("stored/*/commute"))


@pytest.mark.parametrize("folder", STORED, ids=lambda path: path.parent.name)
def test_stored_results_open_whole(folder, tmp_path):
    results = commute.load_results(folder)
    people = results.people.query("status == 'ok'")
    person = (people.query("mode == 'motor'") if "mode" in people else people).iloc[0]
    again = commute.publish(results, tmp_path / "again")
    assert len(results.flows) > 0
    pd.testing.assert_frame_equal(again.flows, results.flows, check_like=True)
    pd.testing.assert_frame_equal(again.rail_flows, results.rail_flows)
    pd.testing.assert_frame_equal(again.matrix[results.matrix.columns], results.matrix)
    assert set(commute.diff_results(results, again).flows["change"]) == {0}

    population = results.zones.assign(residents=1000)
    assert commute.publish(results, tmp_path / "trips", population=population, mode="motor").flows["trips"].min() > 0
    road = results.flows["source_ids"].iloc[0]
    assert len(commute.select_link(results, road).flows["to_work"])
    assert commute.validate(results, pd.DataFrame({"road": [road], "count": [10]})).summary["sites"] == {"compared": 1}
    assert len(commute.suggest_routes(results, (person.home_lon, person.home_lat), (person.work_lon, person.work_lat)))
    assert commute.evaluate(results, curve_people=1).summary["path_score"] > 0
    assert commute.plot_flows(results).axes and commute.plot_person(results, person.user_id).axes
