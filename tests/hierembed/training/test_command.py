import itertools
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from pytorch_lightning.callbacks import Timer

from hierembed.config.compose import CONF
from hierembed.config.overrides import for_hydra
from hierembed.io.errors import InputError
from hierembed.training.command import study
from hierembed.training.settings import Settings
from tests.hierembed.training.probes import WITH_WITNESS

CHOICES = sorted(f"{file.parent.name}={file.stem}" for file in CONF.glob("*/*.yaml") if file.stem != "tensorboard")


def weights(run):
    return Path(run, "model.safetensors").read_bytes()


@pytest.mark.filterwarnings("error::UserWarning", "error::FutureWarning")
def test_the_owners_sweep(train, metrics):
    output = train("method=hier", "city=fukuoka", "-m", "seed=0..2")
    runs = sorted(Path("multirun").glob("*/*/fukuoka_hier_*"))
    assert [metrics(run)["seed"] for run in runs] == [0, 1, 2]
    assert all(metrics(run)["simulated"] for run in runs)
    assert len({weights(run) for run in runs}) == 3
    assert output.count("Read visits from a simulated") == 1
    assert output.count("(simulated), seed") == 6  # progress and a result for each
    assert "±" in output
    curve = pd.read_csv(runs[0] / "metrics.csv")
    assert curve.val_loss.dropna().tolist() == pytest.approx(
        [point["val_loss"] for point in metrics(runs[0])["curves"]]
    )


@pytest.mark.parametrize("method", ["hier", "hierplus"])
def test_one_seed_gives_one_result(train, method):
    train(f"method={method}", "hydra.run.dir=a")
    train(f"method={method}", "hydra.run.dir=b", "trainer.enable_checkpointing=false")
    assert weights("a") == weights("b")


@pytest.mark.parametrize("choice", CHOICES)
def test_every_config_composes(train, choice):
    config = yaml.safe_load(train(choice, "city.visits=v.csv", "--cfg", "job", "--resolve"))
    assert Settings.of(config).city.visits == "v.csv"


def test_slurm_asks_for_what_the_trainer_uses(train):
    shape = "hydra.sweep.dir=s", "trainer.devices=4", "trainer.num_nodes=2", "--cfg", "hydra", "--resolve"
    gpu, cpu = (yaml.safe_load(train(f"launcher={name}", *shape))["launcher"] for name in ("slurm", "slurm_cpu"))
    assert (gpu["nodes"], gpu["tasks_per_node"], gpu["gpus_per_node"]) == (2, 4, 4)
    assert cpu == gpu | {"gpus_per_node": None}
    assert gpu["max_num_timeout"] > 0


@pytest.mark.parametrize("sweep", [[], ["-m"]])
def test_awkward_paths(train, metrics, small_city, sweep):
    visits, folder = Path("[2024] 福岡, it's (1).csv"), Path("[結果] a,b")
    small_city.visits.to_csv(visits, index=False)
    train(f"city.visits={visits}", "city.timezone=Asia/Tokyo", "city.name=福岡 市", f"hydra.run.dir={folder}", *sweep)
    (found,) = folder.rglob("metrics.json")
    assert (metrics(found.parent)["city"], metrics(found.parent)["simulated"]) == ("福岡 市", False)


@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"], exclude_characters="$~"), min_size=1))
def test_any_folder_name_survives(name):
    override = for_hydra([f"hydra.run.dir=x/{name}"])[-1]
    assert OverridesParser.create().parse_overrides([override])[0].value() == f"x/{name}"


def test_arguments():
    assert for_hydra(["seed=0..9", "a=../data", "b=1.5"]) == ["seed=range(0,10)", "a=../data", "b=1.5"]
    assert for_hydra(["city.visits=a.csv"])[0] == "city=custom"  # not Fukuoka's name and zone
    assert for_hydra(["city=kyoto", "city.visits=[a b.csv,c.csv]"]) == [
        "city=kyoto",
        "++city.visits=['a b.csv','c.csv']",
    ]
    assert for_hydra(["city=kyoto", "city.visits=.,.."], sweep=True)[1] == "++city.visits='.','..'"


@pytest.mark.parametrize(
    "arguments",
    [
        "trainer.max_steps=2",
        "trainer.max_time=00:01:00:00",
        "trainer.limit_train_batches=2 trainer.limit_val_batches=1",
        "trainer.fast_dev_run=true",
        "trainer.val_check_interval=0.5",
        "trainer.precision=bf16-mixed",
        "trainer.precision=bf16-mixed method=hier",
        "trainer.accumulate_grad_batches=2 trainer.gradient_clip_val=0.5 trainer.num_sanity_val_steps=1",
        "trainer.devices=auto trainer.deterministic=true trainer.logger=false",
        "trainer.callbacks={bar:{_target_:pytorch_lightning.callbacks.TQDMProgressBar}}",
        "trainer.callbacks=[{_target_:pytorch_lightning.callbacks.ModelCheckpoint,monitor:val_loss}]",
    ],
)
def test_trainer_arguments_pass_through(train, metrics, arguments):
    train(*arguments.split(), "hydra.run.dir=run")
    assert 0 < metrics("run")["val_loss"] < 10
    assert 0 < metrics("run")["test_loss"] < 10
    assert any(Path("run").rglob("*.ckpt")) == ("ModelCheckpoint" in arguments)  # the user's own are kept


def test_callbacks_are_built_and_every_target_is_seen_once(train, metrics):
    train(WITH_WITNESS, "hydra.run.dir=run")
    seen = yaml.safe_load(Path("run/rank0.json").read_text())
    assert [each["targets"] for each in seen] == [metrics("run")["data"]["train_targets"]] * 2


@pytest.mark.parametrize("limit", ["trainer.max_steps=3", "trainer.max_time={seconds:3}"])
def test_a_run_cut_short_scores_its_last_weights(train, metrics, monkeypatch, limit):
    steps = itertools.count()
    monkeypatch.setattr(Timer, "time_elapsed", lambda *_: next(steps))  # read once at the start, then once a step
    monkeypatch.setattr(Timer, "state_dict", lambda _: {})
    train("method=hier", limit, "trainer.limit_train_batches=2", "hydra.run.dir=run")
    first, last = metrics("run")["curves"]
    assert metrics("run")["val_loss"] == last["val_loss"] < first["val_loss"]


def test_no_validation(train, metrics):
    train("trainer.limit_val_batches=0", "hydra.run.dir=run")
    assert (metrics("run")["epochs"], metrics("run")["val_loss"]) == (2, None)


@pytest.mark.parametrize("text", ["levels: [[2000, 8]]", "name: hier\nlevels: [[2000, 8]]"])
def test_own_method(train, metrics, text):
    Path("my conf/method").mkdir(parents=True)
    Path("my conf/method/mine.yaml").write_text(text)
    train("--config-dir", "my conf", "method=mine", "hydra.run.dir=run")
    assert metrics("run")["method"] == "mine"
    assert yaml.safe_load(Path("run/model.json").read_text())["method"]["levels"] == [[2000, 8]]


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("method=nope", "hier10km"),
        ("method.nope=1", "method.nope"),
        ("method.levels=[[1000,64]]", "method.width"),
        ("method.levels=[[1000,", "levels"),
        ("city=custom", "city"),
        ("city.visits=missing.csv", "missing.csv"),
        ("city.visits=", "NAME=VALUE"),
        ("city.timezone=Mars/Olympus", "Mars/Olympus"),
        ("+city.vists=a.csv", "city.vists"),
        ("visits.csv", "NAME=VALUE"),
        ("+sead=1", "sead is not a setting"),
        ("method.batch_size=1.5", "method.batch_size"),
        ("logger.upload_maps=perhaps", "logger.upload_maps"),
        ("+logger.upload=true", "logger.upload"),
        ("land_use=sometimes", "land_use"),
        ("city.kind=trips", "city.kind"),
        ("city.simulate.people=many", "city.simulate.people"),
        ("encoder.hiden=3", "encoder.hiden"),
        ("optimizer.weight_decay=some", "optimizer.weight_decay"),
        ("places.merge_repeats=seldom", "places.merge_repeats"),
        ("places=zones", "places.file"),
        ("protocol.val_share=2", "protocol.val_share"),
        ("trainer.max_epochs=1.5", "trainer.max_epochs"),
        ("seed=-1", "seed"),
        ("seed=0..9", "multirun"),
        ("seed=9..0", "empty range"),
        ("split=nope", "split"),
        ("trainer.num_nodes=2", "launcher=slurm"),
        ("trainer.precision=16-mixed", "bf16-mixed"),
        ("trainer.nope=1", "trainer.nope"),
        ("trainer.max_epochs=many", "trainer"),
        ("trainer.accelerator=tpu", "trainer"),
        ("trainer.callbacks=[{_target_:no.such.Thing}]", "no.such.Thing"),
        ("trainer.val_check_interval=1000", "val_check_interval"),
    ],
)
def test_bad_settings_get_one_line(train, argument, cause):
    lines = train(argument, "hydra.run.dir=run", status=1).splitlines()
    assert lines[-1].startswith("Error: ") and cause in lines[-1]
    assert "Traceback" not in "".join(lines) and "search path" not in lines[-1]
    assert not Path("run/metrics.json").exists()


def test_the_papers_experiment_studies_land_use(train, metrics):
    train("experiment=paper", "hydra.run.dir=run")
    assert metrics("run")["method"] == "hier"
    scores = Path("run/landuse/scores.csv")
    written = scores.stat().st_mtime_ns
    assert "skipped" in train("experiment=paper", "hydra.run.dir=run")
    assert scores.stat().st_mtime_ns == written
    train("seed=1", "hydra.run.dir=run")
    assert not scores.exists() and Path("run.earlier-1/landuse/scores.csv").exists()  # it was another model's


def test_bad_labels_fail_before_training(train):
    Path("labels.csv").write_text("lon,lat,label\n2.35,48.85,park\n")
    output = train("city.labels=labels.csv", "hydra.run.dir=run", status=1)
    assert "labels.csv" in output.splitlines()[-1] and "epoch" not in output


def test_a_failed_study_keeps_the_model(train, monkeypatch):
    def fail(*_):
        raise InputError("no blocks to hold out")

    with monkeypatch.context() as patch:
        patch.setattr(study, "study_land_use", fail)
        assert "no blocks" in train("land_use=true", "hydra.run.dir=run", status=1)
    before = weights("run")
    assert "skipped" in train("land_use=true", "hydra.run.dir=run")
    assert weights("run") == before and Path("run/landuse/scores.csv").exists()
