"""MkDocs hooks that add the pages from outside docs/, write the API reference and put the menu in order."""

import ast
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
OUTSIDE = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md", "CHANGELOG.md": "changelog.md"}
PACKAGES = ("hierembed", "commute")
LINK = re.compile(r"(?<=\]\()(?:\.\./|docs/)?([^)#]+)")


def on_config(config):
    """The menu lists the pages in the order of the README's last links to them, which are its table of pages."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pages = sorted(page.name for page in Path(config.docs_dir).glob("*.md"))
    pages.sort(key=lambda name: readme.rfind(f"(docs/{name})") % (len(readme) + 1))
    reference = {"API reference": [{package: f"api-{package}.md"} for package in PACKAGES]}
    config.nav = [{"Overview": "index.md"}, *pages, "contributing.md", "changelog.md", reference]


def on_files(files, config):
    for source, page in OUTSIDE.items():
        files.append(File.generated(config, page, content=(ROOT / source).read_text(encoding="utf-8")))
    for package in PACKAGES:
        files.append(File.generated(config, f"api-{package}.md", content=reference_page(package)))


def on_page_markdown(markdown, **_):
    """Links are written for the repository. On the site, all pages lie side by side."""
    return LINK.sub(lambda link: OUTSIDE.get(link[1], link[1]), markdown)


def reference_page(package):
    """A section for each public name, as the package's `__init__.pyi` lists them."""
    stub = ast.parse((ROOT / package / "__init__.pyi").read_text(encoding="utf-8"))
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    paths = {name.name: f"{package}.{node.module}.{name.name}" for node in imports for name in node.names}
    introduction = f"This page describes every function and class that you get with `import {package}`."
    sections = [f"::: {paths[name]}" for name in sorted(paths, key=lambda name: (name[0].isupper(), name))]
    return "\n\n".join([f"# The `{package}` package", introduction, *sections])
