"""W&B is only ever offline or mocked here."""

import getpass
import json
import os
import runpy
import signal
import socket
import struct
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pandas as pd
import pytest
import wandb
import yaml
from wandb.proto.wandb_internal_pb2 import Record
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from hierembed import PlaceEmbedder
from hierembed.config.compose import CONF
from hierembed.training.command.search import draw_trials
from hierembed.training.task import NextPlaceTask

SWEEP_FILE = CONF / "wandb_sweep.yaml"
_BLOCK, _HEADER, _FULL, _LAST = 32_768, 7, 1, 4


def read_back(path):
    """An offline run is a LevelDB log of Record protobufs."""
    data, at, pieces, records = path.read_bytes(), _HEADER, b"", []
    while at + _HEADER <= len(data):
        if (left := _BLOCK - at % _BLOCK) < _HEADER:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pieces += data[at + _HEADER : at + _HEADER + length]
        at += _HEADER + length
        if kind in (_FULL, _LAST):
            records.append(Record.FromString(pieces))
            pieces = b""
    return records


def values(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def summary_of(records):
    return values(item for record in records for item in record.summary.update)


def logs_in(folder):
    return sorted(Path(folder).glob("**/offline-run-*/*.wandb"))


@pytest.fixture(autouse=True)
def _own_wandb_folders(tmp_path, monkeypatch):
    for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "wandb_home"))
    yield
    wandb.teardown()


@pytest.fixture
def service(monkeypatch):
    """A stand-in for the whole client, whose `mode` and `login` the test sets."""
    client = SimpleNamespace(settings=SimpleNamespace(mode="online"), login=mock.Mock(), init=mock.MagicMock())
    monkeypatch.setattr(wandb, "setup", lambda: client)
    monkeypatch.setattr(wandb, "login", client.login)
    monkeypatch.setattr(wandb, "init", client.init)
    return client


def test_an_offline_run_holds_the_metrics_and_nothing_personal(train, metrics, small_city, tmp_path):
    visits = small_city.visits.assign(user_id="tanaka" + small_city.visits.user_id.astype(str))
    visits.to_csv("secret visits.csv", index=False)
    small_city.land_use.to_parquet("secret labels.parquet")
    settings = "city.visits=secret visits.csv", "city.labels=secret labels.parquet", "city.timezone=Asia/Tokyo"
    train(
        *settings,
        "logger.wandb=true",
        "trainer.default_root_dir=secret root",
        "trainer.log_every_n_steps=2",
        "hydra.run.dir=secret run",
    )
    (log,) = logs_in("secret run")
    records, scores = read_back(log), metrics("secret run")

    summary = summary_of(records)
    for name in ("test_loss", "acc_at_1", "acc_at_5", "mrr", "train_targets_per_s"):
        assert summary[name] == pytest.approx(scores[name])
    assert summary["baselines/counting/acc_at_1"] == pytest.approx(scores["baselines"]["counting"]["acc_at_1"])
    history = [values(record.history.item) for record in records if record.HasField("history")]
    assert [row["val_loss"] for row in history if "val_loss" in row] == pytest.approx(
        [each["val_loss"] for each in scores["curves"]]
    )
    run = next(record.run for record in records if record.HasField("run"))
    assert (run.run_group, run.display_name, run.host) == ("custom/hierplus", "custom/hierplus/seed0", "")

    files = [path for path in (log.parent / "files").rglob("*") if path.is_file()]
    assert [path.name.split("_")[0] for path in files] == ["confusion"]
    assert not any(record.HasField("artifact") or record.HasField("stats") for record in records)
    text = "\n".join(map(str, records))
    for private in (
        "tanaka",
        "secret",
        "Tokyo",
        str(tmp_path),
        "/home/",
        f"/{getpass.getuser()}",
        f'"{socket.gethostname()}"',
    ):
        assert private not in text
    places = pd.read_parquet("secret run/embeddings.parquet")
    assert not any(f"{degrees:.8f}"[:-4] in text for degrees in (*places.lon, *places.lat, *visits.lon, *visits.lat))
    assert os.environ["WANDB_ERROR_REPORTING"] == "false"

    pytest.importorskip("wandb_workspaces")
    script = runpy.run_path(str(Path(__file__).parents[3] / "scripts/wandb_dashboard.py"))
    board = script["dashboard"]("team", "hierembed")
    assert board._to_model().spec.model_dump_json()  # what `save` would send
    panels = [panel for section in board.sections for panel in section.panels]
    shown = {name for panel in panels for part in ("metrics", "y", "media_keys") for name in getattr(panel, part, [])}
    logged = {*summary, *(name for row in history for name in row), *(name.rpartition("/")[0] for name in history[-1])}
    assert len(shown) > 15 and shown - logged <= {"gpu_utilization"}
    assert {*script["SEARCHED"], "simulated", "city", "method"} <= values(run.config.update).keys()


def test_one_run_a_seed_and_the_same_one_after_a_kill(train, monkeypatch):
    def terminate(task, batch, index):
        if (task.hparams.seed, task.current_epoch) == (1, 1):
            signal.raise_signal(signal.SIGTERM)

    sweep = "-m", "seed=0..1", "logger.wandb=true", "hydra.sweep.dir=sweep"
    with monkeypatch.context() as patch:
        patch.setattr(NextPlaceTask, "on_train_batch_start", terminate)
        train(*sweep, status=143)
    assert "W&B" not in train(*sweep)
    first, *attempts = (next(r.run for r in read_back(log) if r.HasField("run")) for log in logs_in("sweep"))
    assert len(attempts) == 2 and attempts[0].run_id == attempts[1].run_id != first.run_id
    assert first.run_group == attempts[0].run_group == "fukuoka-simulated/hierplus"


def test_maps_and_embeddings_go_on_request(train):
    asked = "logger.upload_maps=true", "logger.upload_embeddings=true"
    train("logger.wandb=true", "land_use=true", *asked, "hydra.run.dir=run")
    (log,) = logs_in("run")
    assert [record.artifact.name for record in read_back(log) if record.HasField("artifact")] == ["embeddings"]
    assert list(log.parent.rglob("maps_*.png"))
    embeddings = Path("run/embeddings.parquet")
    assert [path for path in Path().rglob("*") if path.is_file() and path.read_bytes() == embeddings.read_bytes()] == [
        embeddings
    ]


@pytest.mark.parametrize(
    ("mode", "logged_in", "expected"),
    [("online", True, "online"), ("online", False, "offline"), ("offline", True, "offline")],
)
def test_online_only_for_a_logged_in_user(train, service, mode, logged_in, expected):
    service.settings.mode, service.login.return_value = mode, logged_in
    train("logger.wandb=true")
    assert [call.kwargs["mode"] for call in service.init.call_args_list] == [expected]
    assert service.init.call_args.kwargs["resume"] == ("allow" if expected == "online" else None)
    assert all(call.kwargs == {"prompt": False, "verify": False} for call in service.login.call_args_list)


def test_disabled_starts_nothing(train, service):
    service.settings.mode = "disabled"
    train("logger.wandb=true")
    service.init.assert_not_called()


def test_an_unreachable_service_loses_nothing(train, service):
    offline = mock.MagicMock()
    service.init.side_effect = [wandb.errors.CommError("timed out"), offline]
    assert "logged offline" in train("logger.wandb=true")
    assert "acc_at_1" in offline.summary.update.call_args.args[0]


def test_the_sweep_files_command_trains(train, metrics, service, small_city, monkeypatch):
    small_city.visits.to_parquet("福岡 visits.parquet")
    agent = {"VISITS": "福岡 visits.parquet", "TIMEZONE": "Asia/Tokyo", "WANDB_RUN_ID": "abc", "WANDB_SWEEP_ID": "s"}
    for name, value in agent.items():
        monkeypatch.setenv(name, value)
    sweep = yaml.safe_load(SWEEP_FILE.read_text())
    drawn = {"method": "hier", "method.levels": [[5000, 12], [500, 20]], "method.learning_rate": 5e-05}
    arguments = create_sweep_command_args({"args": {name: {"value": value} for name, value in drawn.items()}})
    train(*sweep["command"][2:-1], *arguments["args_no_hyphens"], "logger.wandb=true")
    assert not metrics("outputs/sweep/abc")["simulated"]
    assert "id" not in service.init.call_args.kwargs
    assert service.init.call_args.kwargs["config"]["levels"] == drawn["method.levels"]
    assert sweep["metric"]["name"] in service.init.return_value.summary.update.call_args.args[0]


def test_every_point_of_the_space_is_a_method():
    parameters = yaml.safe_load(SWEEP_FILE.read_text())["parameters"]
    for levels in parameters["method.levels"]["values"]:
        assert PlaceEmbedder("hier", levels=levels, width=min(parameters["method.width"]["values"]))
    assert draw_trials(SWEEP_FILE, 20)[:5] == draw_trials(SWEEP_FILE, 5)


def test_local_search(train, metrics):
    search = "trainer.max_epochs=1", "method.width=48", "hydra.sweep.dir=search"
    train("--search", "2", *search)
    output = train("--search", "3", *search)
    assert output.count("skipped") == 2 and "(simulated), best first" in output
    best = min(Path("search").glob("*seed0"), key=lambda run: metrics(run)["val_loss"])
    method = json.loads((best / "model.json").read_text())["method"]
    assert f"'method.learning_rate={method['learning_rate']}'" in output.split("Best:")[1]
    assert method["width"] == 48


def test_a_bad_sweep_file(train):
    Path("space.yaml").write_text("parameters: {method.width: {mu: 3}}")
    assert "space.yaml: each of" in train("--search", "2", "--search-file", "space.yaml", status=1)
