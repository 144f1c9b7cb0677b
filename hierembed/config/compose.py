"""Hydra composes conf/ for the command and for Python alike. A `DictConfig` leaves here as plain values."""

import inspect
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, cast

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hierembed.config.parts import TARGET, allow_imports_from
from hierembed.io.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # installed, or a checkout
HYDRA_VERSION = "1.3"


class _UsersFolder(SearchPathPlugin):
    """Hydra's own `--config-dir` would let the package's files win over the user's of the same name."""

    folder: ClassVar[Path | None] = None

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if self.folder:
            search_path.prepend("command-line", f"file://{self.folder.resolve()}")


@contextmanager
def own_hydra(config_dir: Path | None) -> Iterator[None]:
    """Within this block a calling program's own Hydra is set aside, and Hydra's errors become one line.

    Args:
        config_dir: A folder with the user's own YAML files, which Hydra then reads too.
    """
    callers = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    Plugins.instance().register(_UsersFolder)
    _UsersFolder.folder = config_dir
    allow_imports_from(config_dir, Path.cwd())
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(hydra_error(error)) from error
    finally:
        _UsersFolder.folder = None
        GlobalHydra.instance().clear()
        if callers:
            GlobalHydra.instance().initialize(callers)


def compose(groups: Mapping[str, Any], values: Mapping[str, Any], config_dir: Path | None = None) -> dict[str, Any]:
    """Compose conf/config.yaml as the train command would.

    Args:
        groups: For a group such as `encoder`: the name of one of its files; a class; a mapping with a `_target_`; or a
            mapping of the file's `name` and the settings to change in it. `None` keeps the default.
        values: Other settings by their dotted names, such as `method.width`.
        config_dir: A folder with the user's own YAML files.

    Returns:
        The resolved config, as plain values.

    Raises:
        InputError: A name is unknown, or the files do not compose.
    """
    given = {group: _as_mapping(value) for group, value in groups.items() if value is not None}
    choices = [f"{group}={part.pop('name')}" for group, part in given.items() if "name" in part and TARGET not in part]
    with own_hydra(config_dir), hydra.initialize_config_dir(str(CONF), version_base=HYDRA_VERSION):
        config = hydra.compose("config", choices, return_hydra_config=True)
        for name, value in {**{group: part for group, part in given.items() if part}, **values}.items():
            OmegaConf.update(config, name, _simple(value), merge=TARGET not in given.get(name, ()), force_add=True)
        method_file = config.hydra.runtime.choices.method
        return plain(OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]), method_file)


def plain(config: DictConfig, method_file: str) -> dict[str, Any]:
    """Resolve a config. A user's method with no name, or with that of the one it copies, is named after its file.

    Args:
        config: What Hydra composed.
        method_file: The name of the method's YAML file.

    Returns:
        The config as plain values.
    """
    values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    if values["method"].get("name") in (None, *(file.stem for file in (CONF / "method").iterdir())):
        values["method"]["name"] = method_file
    return values


def hydra_error(error: Exception) -> str:
    """Shorten an error of Hydra's or OmegaConf's.

    Args:
        error: The error.

    Returns:
        One line, without the search path.
    """
    text = f"{error} {error.__cause__ or ''}" if type(error).__name__ == "ConfigCompositionException" else str(error)
    return " ".join(text.split("Config search path")[0].split("full_key")[0].split(", set env var")[0].split())


def _as_mapping(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    if not isinstance(value, str) and not inspect.isclass(value):
        raise InputError(f"give a part as a name, a class or a dict with _target_, not as {type(value).__name__}")
    return {"name": value} if isinstance(value, str) else {TARGET: value}


def _simple(value: Any) -> Any:
    """Python's classes, paths, tuples and NumPy values as YAML would hold them."""
    if inspect.isclass(value):
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, Mapping):
        return {name: _simple(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_simple(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
