"""MkDocs hooks that add the pages from outside docs/ and write the API reference."""

import ast
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
OUTSIDE = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md", "CHANGELOG.md": "changelog.md"}
PACKAGES = ("hierembed", "commute")
LINK = re.compile(r"(?<=\]\()(?:\.\./|docs/)?([^)#]+)")


def on_files(files, config):
    for source, page in OUTSIDE.items():
        files.append(File.generated(config, page, content=(ROOT / source).read_text(encoding="utf-8")))
    for package in PACKAGES:
        files.append(File.generated(config, f"api-{package}.md", content=reference_page(package)))


def on_page_markdown(markdown, **_):
    """Links are written for the repository. On the site, all pages lie side by side."""
    return LINK.sub(lambda link: OUTSIDE.get(link[1], link[1]), markdown)


def reference_page(package):
    """A section for each public name, as the package's `__init__.pyi` lists them, and for the classes of results."""
    imports = [node for node in parsed(ROOT / package / "__init__.pyi") if isinstance(node, ast.ImportFrom)]
    modules = {name.name: f"{package}.{node.module}" for node in imports for name in node.names}
    for name, module in list(modules.items()):
        modules = dict.fromkeys(classes_returned_by(name, module), module) | modules
    introduction = (
        f"This page describes every function and class that you get with `import {package}`, and the classes of their "
        "results. Functions come first."
    )
    sections = [f"::: {modules[name]}.{name}" for name in sorted(modules, key=lambda name: (name[0].isupper(), name))]
    return "\n\n".join([f"# The `{package}` package", introduction, *sections])


def classes_returned_by(function, module):
    """The classes of a function's own module that its return type names."""
    definitions = parsed(ROOT / f"{module.replace('.', '/')}.py")
    returns = [node.returns for node in definitions if isinstance(node, ast.FunctionDef) and node.name == function]
    named = {word for annotation in returns for word in re.findall(r"\w+", ast.unparse(annotation))}
    return [node.name for node in definitions if isinstance(node, ast.ClassDef) and node.name in named]


def parsed(path):
    return ast.parse(path.read_text(encoding="utf-8")).body
