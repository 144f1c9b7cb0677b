"""What users call, and the code of the models, must describe every argument."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import commute
import hierembed

ROOT = Path(__file__).parents[1]
MODEL_CODE = sorted([*ROOT.glob("hierembed/models/**/*.py"), *ROOT.glob("commute/methods/**/*.py")])


def undescribed(node, is_override=False):
    """The public definitions in `node` that lack a docstring or an argument. An override may inherit its docstring."""
    if isinstance(node, ast.Module):
        return [name for each in node.body for name in undescribed(each)]
    if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.name.startswith("_"):
        return []
    text, members = ast.get_docstring(node), node.body if isinstance(node, ast.ClassDef) else []
    if text is None:
        return [] if is_override else [node.name]
    function = next((each for each in members if getattr(each, "name", "") == "__init__"), node)
    arguments = [each.arg for each in ast.walk(getattr(function, "args", ast.Pass())) if isinstance(each, ast.arg)]
    missing = [name for name in arguments if name not in ("self", "cls") and not re.search(rf"[ *]{name}\b.*:", text)]
    inner = [name for each in members for name in undescribed(each, bool(node.bases))]
    return [f"{node.name}({name})" for name in missing] + inner


def test_the_check_finds_what_is_missing():
    code = 'def bare(): ...\ndef half(a, b):\n    """Add.\n\n    Args:\n        a: One.\n    """'
    assert undescribed(ast.parse(code)) == ["bare", "half(b)"]


@pytest.mark.parametrize("package", [hierembed, commute], ids=lambda package: package.__name__)
def test_the_python_interface_describes_its_arguments(package):
    sources = [inspect.getsource(getattr(package, name)) for name in package.__all__]
    assert [name for source in sources for name in undescribed(ast.parse(source))] == []


def test_the_model_code_describes_its_arguments():
    assert [f"{file.name}: {name}" for file in MODEL_CODE for name in undescribed(ast.parse(file.read_bytes()))] == []
