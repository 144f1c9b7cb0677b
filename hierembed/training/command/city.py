"""A city's visits: read or simulated, split, and prepared once for all the runs of a sweep."""

import hashlib
import json
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
import filelock
import numpy as np

from hierembed.data.sequences import BY_VISIT, Sequences, split_visits
from hierembed.data.visits import load_visits
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions
from hierembed.io.outputs import atomic_file
from hierembed.io.sources import Input, Source
from hierembed.places.scheme import Places
from hierembed.places.schemes import Mesh
from hierembed.simulation.city import SimulatedCity, simulate_city
from hierembed.training.processes import is_main

_VERSION = version("hierembed")


@dataclass(frozen=True)
class City:
    """See `city` in conf/config.yaml."""

    name: str
    visits: str | list[str] | None
    labels: str | None
    label_column: str | None
    kind: str
    simulate: dict[str, Any] | None
    options: ReadOptions

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "City":
        reading = {item.name: settings[item.name] for item in fields(ReadOptions) if item.name in settings}
        own = {item.name: settings[item.name] for item in fields(cls) if item.name != "options"}
        if unknown := settings.keys() - reading.keys() - own.keys():
            raise InputError(f"city.{min(unknown)} is not a setting; --cfg job lists them")
        if own["visits"] is None and own["simulate"] is None:
            raise InputError(f"city={own['name']} needs data; add city.visits=FILE")
        own["name"] = str(own["name"])
        return cls(**own, options=ReadOptions(**reading))

    @property
    def simulated(self) -> bool:
        return self.visits is None

    def land_use(self) -> Source | None:
        """The user's labels, or those of the simulated city while that stands in."""
        return self.labels or (self._simulation().land_use if self.simulated else None)

    def read(self, split: str) -> tuple[Sequences, Ledger]:
        """Read and split the visits, and print their ledger."""
        kind, source = ("visits", self._simulation().visits) if self.visits is None else (self.kind, self.visits)
        visits, ledger = load_visits(source, self.options, kind=kind)
        if self.simulated:
            ledger.source = f"a simulated {self.name}; city.visits=FILE trains on real ones"
        sequences = split_visits(visits, split)
        if is_main():
            click.echo(ledger.summary(), err=True)
        return sequences, ledger

    def read_shared(self, split: str, shelf: Path) -> tuple[Sequences, Ledger]:
        """`read`, through a copy on the `shelf` that the first run to ask makes while the others wait."""
        files = [] if self.visits is None else Input.resolve(self.visits).files
        states = [(str(file.resolve()), (state := file.stat()).st_size, state.st_ctime_ns) for file in files]
        source: object = states or [self.name, self.simulate]
        path = shelf / f"{digest([source, self.kind, asdict(self.options), split])}.npz"
        shelf.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            with suppress(FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError):  # missing or damaged
                return _load(path)
            sequences, ledger = self.read(split)
            with atomic_file(path, keep_earlier=False) as partial:
                np.savez(partial, ledger=json.dumps(ledger.to_dict()), **arrays_of(sequences))
        return sequences, ledger

    def _simulation(self) -> SimulatedCity:
        try:
            return simulate_city(**self.simulate or {})
        except TypeError as error:
            raise InputError(f"city.simulate takes the numbers lon, lat, people, days and seed: {error}") from error


def arrays_of(sequences: Sequences) -> dict[str, Any]:
    places = sequences.places
    return {name: getattr(sequences, name) for name in BY_VISIT} | {
        "ids": places.ids.astype(str),
        "lon": places.lon,
        "lat": places.lat,
    }


def digest(settings: object, *arrays: Any) -> str:
    """A short name for some settings and arrays, the same in every process of this version of the package."""
    state = hashlib.sha256(json.dumps([_VERSION, settings], sort_keys=True).encode())
    for array in arrays:
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()[:16]


def _load(path: Path) -> tuple[Sequences, Ledger]:
    with path.open("rb") as file, np.load(file) as stored:
        sequences = Sequences(
            **{name: stored[name] for name in BY_VISIT},
            places=Places(stored["ids"].astype(object), stored["lon"], stored["lat"]),
            scheme=Mesh(),
        )
        return sequences, Ledger.from_dict(json.loads(stored["ledger"].item()))
