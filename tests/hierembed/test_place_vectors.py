"""The place encoder as users meet it: in training, in `embed`, and with side information."""

import json
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner

from hierembed import PlaceEmbedder
from hierembed.cli import main
from hierembed.explore.similar import directions
from hierembed.io.errors import InputError
from hierembed.places.atlas import Atlas

HOURS = {"cafe": 9, "gym": 11, "shop": 13}
BRIEF = {"max_steps": 1, "enable_progress_bar": False}


def town(seed, lon=130.0, lat=33.0, places=150, people=150, visits=30):
    """Each kind of place has its own hours, which overlap widely. A place's `colour` shows in no visit's timing."""
    rng = np.random.default_rng(seed)
    cell, kind, colour = rng.permutation(40 * 40)[:places], np.arange(places) % 3, np.arange(places) // 3 % 2
    place = rng.integers(0, places, people * visits)
    hours = 24 * rng.integers(0, 60, len(place)) + rng.normal(np.array([*HOURS.values()])[kind[place]], 2.5)
    columns = {
        "user_id": np.repeat(np.arange(people), visits),
        "started_at": (pd.Timestamp("2024-03-04") + pd.to_timedelta(hours, "h")).round("s"),
        "lon": lon + (cell[place] % 40 + 0.5) / 640,
        "lat": lat + (cell[place] // 40 + 0.5) / 960,
        "kind": np.array([*HOURS])[kind[place]],
        "colour": np.array(["red", "blue"])[colour[place]],
        "spent": (1 + colour[place] + rng.random(len(place))).round(2),
    }
    return pd.DataFrame(columns)


def fitted(visits, **settings):
    return PlaceEmbedder(trainer=BRIEF, **settings).fit(visits)


def matrix(frame):
    return np.stack(frame.embedding)


def agreement(column, visits, frame, other_visits=None, other=None):
    """How often a place's five nearest vectors, in its own town or in another, have its value of `column`."""

    def labelled(visits, frame):
        labels = visits.groupby([visits.lon.round(5), visits.lat.round(5)])[column].first()
        vectors = matrix(frame)
        return labels[list(zip(frame.lon.round(5), frame.lat.round(5), strict=True))].to_numpy(object), directions(
            vectors, vectors.mean(0)
        )

    labels, vectors = labelled(visits, frame)
    other_labels, others = (labels, vectors) if other is None else labelled(other_visits, other)
    return (other_labels[np.argsort(-vectors @ others.T)[:, 1:6]] == labels[:, None]).mean()


@pytest.fixture(scope="module")
def visits():
    return town(0)


@pytest.fixture(scope="module")
def trained(visits):
    return fitted(visits)


@pytest.fixture(scope="module")
def run(trained, tmp_path_factory):
    trained.save(folder := tmp_path_factory.mktemp("vectors") / "run")
    return folder


def test_training_beats_the_untrained_control(visits, trained):
    control = fitted(visits, experiment="untrained")
    record = trained.metrics["place_encoder"]
    assert control.metrics["place_encoder"]["steps"] == 0 < record["steps"]
    assert record["val_loss"] < record["first_val_loss"] == control.metrics["place_encoder"]["val_loss"]
    assert agreement("kind", visits, trained.embeddings) > agreement("kind", visits, control.embeddings) + 0.04


def test_another_town_falls_into_the_same_space(visits, trained, run):
    far = town(1, lon=-74.0, lat=-40.0)
    embedded = PlaceEmbedder.load(run).embed(far)
    assert matrix(embedded).shape == (150, 64)
    assert agreement("kind", visits, trained.embeddings, far, embedded) > 0.6  # a third by chance


def test_a_stored_run_embeds_its_own_visits_as_training_did(visits, trained, run):
    again = PlaceEmbedder.load(run).embed_atlas(visits.sample(frac=1, random_state=0))
    assert again.space == Atlas.load(run).space != ""
    assert again.vectors == pytest.approx(trained.atlas.vectors, abs=1e-4)


def test_the_seed_settles_the_vectors(visits):
    first, again, other = (fitted(visits.head(600), seed=seed).atlas for seed in (0, 0, 1))
    assert first.space == again.space != other.space
    assert np.array_equal(first.vectors, again.vectors)


def test_test_visits_get_vectors_but_reach_no_weight(visits):
    visits = visits.head(900).assign(split=lambda rows: np.where(rows.user_id < 25, "train", "test"))
    moved = visits.assign(lon=visits.lon.where(visits.split == "train", visits.lon + 0.1))
    first, second = (fitted(each, trait_width=4) for each in (visits, moved))
    assert len(second.embeddings) == len(moved.drop_duplicates(["lon", "lat"])) > second.metrics["data"]["places"]
    assert first.atlas.space == second.atlas.space
    assert first.metrics["val_loss"] == pytest.approx(second.metrics["val_loss"])
    assert first.metrics["val_loss"] != fitted(visits, trait_width=0).metrics["val_loss"]


@pytest.mark.parametrize("column", ["colour", "spent"])
def test_a_column_is_read_only_if_it_is_named(visits, trained, column, tmp_path):
    assert column in trained.ledger.ignored_columns
    assert agreement("colour", visits, trained.embeddings) < 0.6
    fitted(visits, features=[column]).save(tmp_path / "run")
    embedder = PlaceEmbedder.load(tmp_path / "run")
    assert agreement("colour", visits, embedder.embeddings) > 0.9
    if column == "colour":
        assert embedder.atlas.categories.colour.value_counts().to_dict() == {"blue": 75, "red": 75}
    with pytest.raises(InputError, match=column):
        embedder.embed(visits.drop(columns=column))


def test_a_map_file_shapes_the_surroundings(visits, trained, tmp_path):
    spots = visits.drop_duplicates(["lon", "lat"]).rename(columns={"colour": "category"})
    spots[["lon", "lat", "category"]].to_csv(shops := tmp_path / "shops.csv", index=False)
    embedder = fitted(visits, features=[shops])
    around = [each.embeddings.assign(embedding=list(each.atlas.vectors[:, 24:])) for each in (embedder, trained)]
    assert agreement("colour", visits, around[0]) > agreement("colour", visits, around[1]) + 0.1
    assert matrix(embedder.embed(visits, features=[shops])) == pytest.approx(embedder.atlas.vectors, abs=1e-4)
    with pytest.raises(InputError, match="name such a file"):
        embedder.embed(visits)
    with pytest.raises(InputError, match="another city"):
        embedder.embed(visits.assign(lon=visits.lon + 1), features=[shops])
    with pytest.raises(InputError, match="cannot read one"):
        trained.embed(visits, features=[shops])


def test_fine_tuning_starts_from_the_stored_encoder(visits, trained, run):
    tuned = fitted(visits, init_from=run)
    assert tuned.metrics["place_encoder"]["first_val_loss"] == pytest.approx(
        trained.metrics["place_encoder"]["val_loss"]
    )
    assert fitted(visits, init_from=run, experiment="untrained").atlas.space == trained.atlas.space != tuned.atlas.space
    with pytest.raises(InputError, match="named nothing"):
        fitted(visits, init_from=run, features=["colour"])


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_any_few_visits_can_be_embedded_with_or_without_end_times(visits, trained, rows):
    few = visits.head(rows)
    with_ends = few.assign(finished_at=few.started_at + pd.Timedelta(minutes=1))
    vectors = matrix(trained.embed(few))
    assert np.isfinite(vectors).all()
    assert matrix(trained.embed(with_ends)) == pytest.approx(vectors)  # it was not trained on durations


def test_the_command_writes_what_the_other_commands_open(visits, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    town(1, lon=-74.0, lat=40.0).to_csv("far.csv", index=False)
    halves = [shapely.box(-74.0, 40.0, -73.97, 40.1), shapely.box(-73.97, 40.0, -73.9, 40.1)]
    gpd.GeoDataFrame({"name": ["west", "east"]}, geometry=halves, crs=4326).to_file("zones.geojson")
    for command in (
        f"embed {run} far.csv -o zones --zones zones.geojson",
        f"embed {run} far.csv -o far",
        f"similar {run} --lon {visits.lon[0]} --lat {visits.lat[0]} --in far -o like.csv",
        "export far -o far.geojson",
        "report far",
        f"embed {run} far.csv -o far.parquet",
    ):
        result = CliRunner().invoke(main, command.split())
        assert result.exit_code == 0, result.output
    assert pd.read_csv("like.csv").lon.between(-74, -73.9).all()
    assert set(Atlas.load("zones").frame().place_id) == {"west", "east"}
    assert json.loads(Path("far/ledger.json").read_text())["rows_in"] == len(visits)
    assert matrix(pd.read_parquet("far.parquet")) == pytest.approx(Atlas.load("far").vectors)
    for output in (run, run / "embeddings.parquet"):
        assert CliRunner().invoke(main, ["embed", str(run), "far.csv", "-o", str(output)]).exit_code
    assert PlaceEmbedder.load(run).atlas.vocabulary.places.lon.min() > 0


def test_runs_with_no_sound_encoder_say_so(visits, run, tmp_path):
    with pytest.raises(InputError, match="method=hierplus"):
        fitted(visits.head(600), method="hier").embed(visits)
    shutil.copytree(run, tmp_path / "run")
    (tmp_path / "run/place_encoder.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        PlaceEmbedder.load(tmp_path / "run")
    with pytest.raises(InputError, match=r"place_encoder\.learning_rate"):
        fitted(visits.head(600), place_encoder={"learning_rate": 1e6})
