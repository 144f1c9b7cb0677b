"""A model's files in a run folder. Opening them runs none of their author's code unless the user allows it."""

import json
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch
import yaml
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from hierembed.config.parts import TARGET, allow_imports_from, maker_of, targets_in
from hierembed.data.crowd import Crowd
from hierembed.data.protocol import Protocol
from hierembed.io.errors import InputError
from hierembed.models.network import HEADS, ModelConfig, Network
from hierembed.models.trained import Model
from hierembed.places import mesh
from hierembed.places.atlas import check_run, read_json
from hierembed.places.scheme import Places
from hierembed.places.stored_scheme import load_scheme
from hierembed.places.vocabulary import Vocabulary

Weights = dict[str, torch.Tensor]

_SCHEMES = {f"hierembed.places.schemes.{name}" for name in ("Mesh", "H3", "Venues", "Zones")}
_ENCODERS = {f"hierembed.models.encoders.{name}" for name in ("LSTM", "GRU", "Transformer")}
_OUR_PARTS = {*_SCHEMES, *_ENCODERS, *HEADS.values(), "hierembed.models.head.SoftmaxHead"}
_VERSION_1_NAMES = (
    (r"^encoder\.times", "times"),
    (r"^(?!encoder|times|counts)", "head."),
    (r"situation\.0", "situation"),
    (r"softmax\.table", "softmax.table.weight"),
)
_ONLY_FOR_TRAINING = "head.softmax.table.squares"


def save_model(model: Model, folder: Path) -> None:
    """Write model.json, model.safetensors and vocabulary.parquet.

    Args:
        model: The trained model.
        folder: An existing folder.
    """
    counts = {"visits": model.visits, **model.crowd._asdict()}
    tensors = {f"counts.{name}": torch.from_numpy(values) for name, values in counts.items()}
    weights = {name: each.clone() for name, each in model.network.state_dict().items() if name != _ONLY_FOR_TRAINING}
    (folder / "model.safetensors").write_bytes(save(tensors | weights))
    pq.write_table(pa.table(model.vocabulary.places.columns()), folder / "vocabulary.parquet", use_dictionary=False)
    about = model.config.model_dump() | model.trained_with | {"protocol": model.protocol.model_dump()}
    (folder / "model.json").write_text(json.dumps(about | {"reading": model.reading}, indent=2), "utf-8")


def load_model(run: str | Path, trust_code: bool = False) -> Model:
    """Open the model of a run, of any format version.

    Args:
        run: The run's folder.
        trust_code: Whether to import the classes that the run names, if they are not this package's own.

    Returns:
        The model, on the CPU.

    Raises:
        InputError: The run is unfinished or damaged, or needs code that is not trusted.
    """
    folder = Path(run)
    stored = check_run(folder)
    try:
        about, tensors = read_json(folder / "model.json"), load_file(folder / "model.safetensors")
        if "counts.cells" in tensors:
            about, tensors, places = _from_version_1(folder, about, tensors)
        else:
            places = Places(*(column.to_numpy() for column in pq.read_table(folder / "vocabulary.parquet").columns))
    except (SafetensorError, pa.ArrowInvalid) as error:
        raise InputError(f"{folder}: the model is damaged ({error}); copy or train it again") from error
    config = ModelConfig.of({name: about.pop(name, None) for name in ModelConfig.model_fields})
    _check_trust(folder, config, trust_code)
    is_ours = config.places.get(TARGET) in _SCHEMES
    scheme = load_scheme(stored["places"], folder) if is_ours else maker_of(config.places, "places")()
    visits, *crowd = (tensors.pop(f"counts.{name}").numpy() for name in ("visits", *Crowd._fields))
    with torch.random.fork_rng(devices=[]):
        network = Network(config, Vocabulary(scheme, places, config.method.regions_m), Crowd(*crowd))
    for_training = {name: each for name, each in network.state_dict().items() if name == _ONLY_FOR_TRAINING}
    try:
        network.load_state_dict(tensors | for_training)
    except RuntimeError as error:
        raise InputError(f"{folder}: the weights do not fit the model; has the code of a part changed?") from error
    return Model(config, network, visits, about.pop("reading"), Protocol.of(about.pop("protocol"), "protocol"), about)


def _check_trust(folder: Path, config: ModelConfig, trust_code: bool) -> None:
    """An interpolation could read the environment, or put a `_target_` together, so it counts as code too."""
    parts = [config.encoder, config.head, {TARGET: config.places.get(TARGET)}]
    foreign = sorted(set(targets_in(parts)) - _OUR_PARTS) + re.findall(r"\$\{\w*", json.dumps(parts))
    nested = [target for part in parts if part for target in targets_in(list(part.values()))]
    if trust_code:
        allow_imports_from(Path.cwd())
    elif needed := foreign + nested:
        raise InputError(
            f"{folder}: opening it would run {needed[0]}, which is not a part of hierembed; "
            "if you trust the run, add --trust-code, or trust_code=True in Python"
        )


def _from_version_1(folder: Path, about: dict[str, Any], tensors: Weights) -> tuple[dict[str, Any], Weights, Places]:
    """Version 1 had only the LSTM and the mesh, and kept how visits were read among the run's other files."""
    cells, renamed = tensors.pop("counts.cells").numpy(), {}
    for name, values in tensors.items():
        for old, new in _VERSION_1_NAMES:
            name = re.sub(old, new, name)
        renamed[name] = values
    settings, ledger = folder / ".hydra/config.yaml", folder / "ledger.json"
    config: Any = yaml.safe_load(settings.read_bytes()) if settings.exists() else {"city": {}, "split": "time"}
    table = read_json(ledger)["table"] if ledger.exists() else None
    reading = {name: config["city"].get(name) for name in ("source_timezone", "datum")}
    reading |= {"timezone": about["timezone"], "kind": {"visits": "visits", "fixes": "gps", None: "auto"}[table]}
    upgraded = {
        "method": about["method"] | {"leave_person_out": False},
        "encoder": {TARGET: "hierembed.models.encoders.LSTM", "hidden": about["method"]["hidden"]},
        "places": {TARGET: "hierembed.places.schemes.Mesh"},
        "protocol": {"split": config["split"]},
        "reading": reading,
    }
    return upgraded, renamed, Places(mesh.ids_of(cells).astype(object), *mesh.centres(cells))
