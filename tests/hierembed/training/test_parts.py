"""Encoders, heads, optimisers, schedulers, callbacks, loggers and places, all chosen by config."""

import json
import stat
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import torch
from click.testing import CliRunner
from pytorch_lightning import Callback

import hierembed
from hierembed import InputError, PlaceEmbedder
from hierembed.cli import main
from hierembed.models import encoders
from hierembed.places import mesh

QUIET = {"enable_progress_bar": False}
OWN_PARTS = """
import torch
import hierembed
from sizes import EXTRA


class Encoder(torch.nn.Module):
    def __init__(self, input_size, output_size, ahead: bool = False):
        super().__init__()
        self.ahead, self.layer = ahead, torch.nn.Linear(input_size, output_size)

    def forward(self, visits):
        return self.layer(visits).roll(-1 * self.ahead, 1) * EXTRA


class Head(hierembed.SoftmaxHead):
    def forward(self, states):
        return 2 * super().forward(states)
"""


@pytest.fixture
def own_parts(train, monkeypatch):
    Path("mine/encoder").mkdir(parents=True)
    Path("mine/encoder/mine.yaml").write_text("_target_: own_parts.Encoder")
    Path("own_parts.py").write_text(OWN_PARTS)
    Path("sizes.py").write_text("EXTRA = 1")
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield "--config-dir", "mine", "encoder=mine", "hydra.run.dir=run"
    for name in ("own_parts", "sizes"):
        sys.modules.pop(name, None)


def run_command(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.mark.parametrize("name", ["LSTM", "GRU", "Transformer"])
@pytest.mark.parametrize("training", [True, False])
@torch.no_grad()
def test_no_encoder_looks_ahead(name, training):
    encoder, visits = getattr(encoders, name)(5, 3, hidden=8).train(training), torch.randn(2, 7, 5)
    torch.testing.assert_close(encoder(visits)[:, :4], encoder(visits[:, :4]), atol=1e-5, rtol=1e-4)


def test_own_parts_train_and_load_only_on_trust(train, own_parts, small_city):
    train(*own_parts, "method=nonhier", "head=softmax", "head._target_=own_parts.Head")
    assert json.loads(Path("run/model.json").read_text())["encoder"] == {"_target_": "own_parts.Encoder"}
    small_city.visits.to_parquet("visits.parquet")
    del sys.modules["own_parts"]
    assert "--trust-code" in run_command("predict", "run", "visits.parquet", status=1)
    assert len(hierembed.Atlas.load("run").vectors) and "own_parts" not in sys.modules
    run_command("predict", "run", "visits.parquet", "--trust-code")


@pytest.mark.parametrize(
    "encoder",
    [
        {"_target_": "pathlib.Path"},
        {"_target_": "hierembed.io.outputs.shutil.which"},
        {"_target_": "hierembed.models.encoders.GRU", "hidden": {"_target_": "builtins.int"}},
        {"_target_": "hierembed.models.encoders.GRU", "hidden": "${oc.env:HOME}"},
    ],
)
def test_a_shared_run_names_no_other_code(encoder, small_city, tmp_path):
    PlaceEmbedder("hier", max_epochs=0, timezone="Asia/Tokyo").fit(small_city.visits).save(tmp_path / "run")
    about = tmp_path / "run/model.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"encoder": encoder}))
    with pytest.raises(InputError, match="trust"):
        PlaceEmbedder.load(tmp_path / "run")


def test_changed_code_and_force_train_again(train, own_parts):
    train(*own_parts, "method=hier")
    assert "skipped" in train(*own_parts, "method=hier")
    assert "skipped" not in train(*own_parts, "method=hier", "force=true")
    Path("sizes.py").write_text("EXTRA = 2")
    assert "skipped" not in train(*own_parts, "method=hier")
    assert "looks ahead" in train(*own_parts, "encoder.ahead=yes", status=1)


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ("method=hierplus", [0.005, 0.004, 0.0032]),
        ("method=hierplus scheduler=none optimizer=adamw encoder=gru", [0.005] * 3),
        ("method=hier scheduler=cosine encoder=transformer optimizer.lr=0.004", [0.004, 0.003, 0.001]),
        (
            "method=hier scheduler.gamma=0.5 scheduler.interval=step trainer.limit_train_batches=2",
            [15e-4, 375e-6, 9375e-8],
        ),
    ],
)
def test_a_schedulers_rates_are_those_used(train, metrics, settings, rates):
    train(*settings.split(), "trainer.max_epochs=3", "method.patience=null", "hydra.run.dir=run")
    assert [point["learning_rate"] for point in metrics("run")["curves"]] == pytest.approx(rates)


def test_callbacks_and_loggers_join_the_others(train, metrics):
    stop = "callbacks=early_stopping", "callbacks.early_stopping.stopping_threshold=0.0"
    csv = "trainer.logger={_target_:pytorch_lightning.loggers.CSVLogger,save_dir:more}"
    train(*stop, csv, "logger=tensorboard", "trainer.log_every_n_steps=1", "hydra.run.dir=run")
    assert metrics("run")["epochs"] == 1 and any(Path("run/logs/tensorboard").rglob("events*"))
    for log in ("run/metrics.csv", "more/lightning_logs/version_0/metrics.csv"):
        logged = pd.read_csv(log)
        assert logged.train_loss_step.count() > 1 and {"learning_rate", "val_acc_at_1"} <= set(logged)
        assert logged.test_loss.max() == pytest.approx(metrics("run")["test_loss"], rel=1e-4)
        assert logged.test_acc_at_5.max() == pytest.approx(metrics("run")["acc_at_5"])


def test_the_slices_are_averaged_every_n_steps(small_city):
    class Watch(Callback):
        def __init__(self):
            self.uniform = {}

        def on_train_batch_start(self, trainer, task, *_):
            head = task.network.head
            self.uniform[trainer.global_step] = len(head.table[:, 12:32].unique(dim=0)) == len(
                head.vocabulary.levels[1].regions
            )

    watch = Watch()
    trainer = QUIET | {"callbacks": [watch], "max_steps": 10}
    PlaceEmbedder("hier", average_every=4, batch_size=30, timezone="Asia/Tokyo", trainer=trainer).fit(small_city.visits)
    assert watch.uniform == {step: step % 4 == 0 for step in range(10)}


def test_python_takes_the_same_parts(train, small_city):
    small_city.visits.to_parquet("visits.parquet")
    same = "city.visits=visits.parquet", "city.timezone=Asia/Tokyo", "hydra.run.dir=run"
    train(*same, "method=hier", "encoder=gru", "places=h3", "places.resolution=9", "optimizer=adamw", "scheduler=none")
    parts = {"encoder": {"_target_": encoders.GRU, "hidden": 16}, "places": {"name": "h3", "resolution": np.int64(9)}}
    embedder = PlaceEmbedder(
        "hier", **parts, optimizer="adamw", scheduler="none", max_epochs=2, hidden=16, timezone="Asia/Tokyo"
    )
    embedder.fit("visits.parquet").save("python")
    for name in ("model.safetensors", "model.json"):
        assert Path("python", name).read_bytes() == Path("run", name).read_bytes()


@pytest.mark.parametrize(
    ("places", "method"), [("h3", "hierplus"), ("venue", "hier"), ("venue", "hierplus"), ("zones", "hierplus")]
)
def test_every_scheme_trains_predicts_and_moves(train, metrics, small_city, places, method):
    visits = small_city.visits
    cells = mesh.cells_at(visits.lon, visits.lat, 500)
    visits.assign(place_id=[f"venue {row}/{column}" for row, column in cells]).to_parquet("visits.parquet")
    boxes = shapely.box(*mesh.bounds(np.unique(cells, axis=0)[1:], 500).T)
    gpd.GeoDataFrame({"name": [f"zone {at}" for at in range(len(boxes))]}, geometry=boxes, crs=4326).to_file("z.gpkg")
    own = ["places.file=z.gpkg"] * (places == "zones")
    output = train(
        f"places={places}",
        *own,
        f"method={method}",
        "city.visits=visits.parquet",
        "city.timezone=Asia/Tokyo",
        "hydra.run.dir=run",
    )
    assert ("lie in no place" in output) == (places == "zones")
    Path("z.gpkg").unlink()
    embedder = PlaceEmbedder.load("run")
    assert "z.gpkg" not in Path("run/model.json").read_text()
    assert embedder.predict_next("visits.parquet").place_id.str.match({"h3": "8a"}.get(places, places[:4])).all()
    assert embedder.evaluate("visits.parquet", as_trained=True)["acc_at_5"] == metrics("run")["acc_at_5"]
    assert embedder.transform(embedder.embeddings[:3]).level.tolist() == ["place"] * 3


@pytest.mark.parametrize("word", ["no", "off", "false", "0"])
def test_a_switch_that_says_no_is_off(train, word):
    import yaml

    from hierembed.training.settings import Settings

    config = yaml.safe_load(
        train(f"logger.upload_embeddings={word}", f"logger.upload_maps={word}", "--cfg", "job", "--resolve")
    )
    logger = Settings.of(config).logger
    assert logger.upload_embeddings is False and logger.upload_maps is False


@pytest.mark.parametrize("method", ["hier", "hierplus"])
def test_a_diverged_run_is_an_error_and_is_not_saved(train, method):
    assert "diverged" in train(f"method={method}", "method.learning_rate=1000", "hydra.run.dir=run", status=1)
    assert not Path("run/metrics.json").exists()


def test_a_run_is_its_owners_alone(train):
    train(
        "-m",
        "seed=0",
        "trainer.callbacks=[{_target_:pytorch_lightning.callbacks.ModelCheckpoint}]",
        "hydra.sweep.dir=s",
    )
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in Path("s").iterdir() if path.is_dir())


def test_fine_tuning_starts_from_the_earlier_weights(train, metrics):
    train("trainer.max_epochs=4", "hydra.run.dir=first")
    train("init_from=first", "experiment=untrained", "trainer.max_epochs=0", "hydra.run.dir=same")
    assert metrics("same")["test_loss"] == pytest.approx(metrics("first")["test_loss"], abs=0.01)
    other = "city.simulate.seed=7", "trainer.max_epochs=0"
    train(*other, "init_from=first", "hydra.run.dir=tuned")
    train(*other, "hydra.run.dir=blank")
    assert metrics("tuned")["val_loss"] < metrics("blank")["val_loss"] and metrics("blank")["epochs"] == 0
    assert "same ones" in train("init_from=first", "method=hier", status=1)
    assert "is an input" in train("init_from=first", "hydra.run.dir=first", status=1)


def test_optuna_is_given_the_validation_loss(train, metrics):
    output = train(
        "sweeper=optuna", "method=hier", "hydra.sweeper.n_trials=2", "trainer.max_epochs=1", "hydra.sweep.dir=s"
    )
    least = min(metrics(run)["val_loss"] for run in Path("s").glob("*seed0"))
    assert f"best_value: {least}" in Path("s/optimization_results.yaml").read_text() and "Best:" in output
