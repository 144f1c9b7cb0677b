import importlib
import sys
import tempfile

import pytest

from hierembed.parallel.code_cache import digest, private_folder

FILES = {
    "constants": "from typing import NamedTuple\nSCALE = 2\nOTHER = 5\n"
    "class Pair(NamedTuple):\n    a: int\n    b: int\n",
    "callee": "from hierembed.parallel.compiled import inner, inner_loop\nfrom kernels import constants\n"
    "@inner\ndef scaled(x):\n    'Scale.'\n    return x * constants.SCALE\n",
    "caller": "from hierembed.parallel.compiled import compiled\nfrom kernels.callee import scaled\n"
    "from kernels.constants import Pair\n@compiled\ndef first(pair: Pair):\n    return later(pair.a)\n"
    "@compiled\ndef later(x):\n    return scaled(x)\n",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import a small package afresh, as a new process would, after replacing some text in its source."""
    (tmp_path / "kernels").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(old="", new=""):
        for name, text in FILES.items():
            (tmp_path / "kernels" / f"{name}.py").write_text(text.replace(old, new))
        importlib.invalidate_caches()
        forget()
        return importlib.import_module("kernels.caller")

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] == "kernels"]:
            del sys.modules[name]

    yield load
    forget()


def test_cached_code_is_reused_until_something_that_it_uses_changes(load):
    def run(*edit):
        module = load(*edit)
        return module.first(module.Pair(a=3, b=7)), len(module.first.stats.cache_hits)

    assert run() == (6, 0)
    assert run("OTHER = 5", "OTHER = 6") == (6, 1)
    assert run("SCALE = 2", "SCALE = 10") == (30, 0)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("@inner\n", "@inner_loop(fastmath=True)\n", False),
        ("x * c", "x + c", False),
        ("a: int\n    b", "b: int\n    a", False),
        ("'Scale.'", "'Multiply.'\n", True),
    ],
)
def test_the_digest_follows_callees_and_field_order_but_not_docstrings(load, old, new, same):
    assert (digest(load().first) == digest(load(old, new).first)) == same


def test_a_read_only_install_with_no_home_uses_only_a_folder_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # nothing can be made below a file, even by root
    source = tmp_path / "file" / "module.py"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp").chmod(0o1777)
    folder = private_folder(source)
    assert folder.parent == tmp_path / "tmp" and folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    assert private_folder(source) is None
    folder.chmod(0o700)
    (tmp_path / "tmp").chmod(0o777)
    assert private_folder(source) is None
    (tmp_path / "tmp").chmod(0o1777)
    folder.rename(tmp_path / "elsewhere")
    folder.symlink_to(tmp_path / "elsewhere")
    assert private_folder(source) is None
