"""A city's visits for the train command: read or simulated, and prepared once for all the runs of a sweep."""

import hashlib
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import click
import filelock

from hierembed.config.checked import checked_arguments
from hierembed.config.parts import code_digest, targets_in
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions
from hierembed.io.outputs import atomic_file
from hierembed.io.sources import Input, Source
from hierembed.simulation.city import SimulatedCity, simulate_city
from hierembed.training.dataset import Dataset
from hierembed.training.processes import is_main
from hierembed.training.settings import City, Settings


def read_city(settings: Settings) -> Dataset:
    """Read or simulate a city's visits, split them, and print their ledger.

    Args:
        settings: The composed and checked config.

    Returns:
        The visits, ready to train on.

    Raises:
        InputError: The visits cannot be used, or the city has none.
    """
    city = settings.city
    kind, source = ("visits", _simulation(city).visits) if city.visits is None else (city.kind, city.visits)
    dataset = Dataset.read(source, settings, ReadOptions(**city.reading), kind, simulated=city.visits is None)
    if dataset.simulated:
        dataset.ledger.source = f"a simulated {city.name}; city.visits=FILE trains on real ones"
    if is_main():
        click.echo(dataset.ledger.summary(), err=True)
    return dataset


def read_city_once(settings: Settings, copies: Path) -> Dataset:
    """Do as `read_city` does, once for a whole sweep. The first run to ask makes a copy while the others wait.

    Args:
        settings: The composed and checked config.
        copies: The folder of those copies.

    Returns:
        The visits, ready to train on.
    """
    city = settings.city
    files = [] if city.visits is None else list(Input.resolve(city.visits).files)
    files += [Path(file) for file in [settings.places.get("file")] if file and Path(file).exists()]
    states = [(str(file.resolve()), (state := file.stat()).st_size, state.st_ctime_ns) for file in files]
    about = settings.model_dump(
        include={"city": {"name", "simulate", "kind", "reading", "features"}, "places": True, "protocol": True}
    )
    path = copies / f"{digest([states, city.visits is None, about, code_digest(targets_in(settings.places))])}.npz"
    copies.mkdir(mode=0o700, parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        with suppress(FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError):  # missing or damaged
            return Dataset.load(path, settings.scheme)
        dataset = read_city(settings)
        with atomic_file(path, keep_earlier=False) as partial:
            dataset.save(partial)
    return dataset


def labels_of_city(city: City) -> Source | None:
    """Find a city's land-use labels.

    Args:
        city: The city's settings.

    Returns:
        The user's labels, or those of the simulated city while that stands in, or `None`.
    """
    return city.labels or (_simulation(city).land_use if city.visits is None else None)


def digest(settings: object) -> str:
    """Give some values a short name that is the same in every process.

    Args:
        settings: Anything that JSON can hold.

    Returns:
        Sixteen hexadecimal digits.
    """
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def _simulation(city: City) -> SimulatedCity:
    if city.simulate is None:
        raise InputError(f"city={city.name} needs data; add city.visits=FILE")
    if not {"lon", "lat"} <= city.simulate.keys():
        raise InputError("city.simulate needs lon and lat, and takes people, days and seed")
    return simulate_city(**checked_arguments(simulate_city, city.simulate, "city.simulate"))
