"""`gsmloc new-plugin`."""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Annotated, Literal

import typer

from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import canonical
from gsmloc_core.launcher.arguments import registry
from gsmloc_core.plugin.recipe import NONE

Kind = Literal["scanner", "transform", "classifier", "tracker", "adapter"]

FIRST_USE = {
    "scanner": "gsmloc scan {name}: --count 3",
    "transform": "gsmloc train SITE --transform {name} --classifier svm",
    "classifier": "gsmloc train SITE --classifier {name}",
    "tracker": "gsmloc track SITE SOURCE --tracker {name}",
    "adapter": "gsmloc track SITE SOURCE --adapter {name}",
}

# Two characters at least, or `NAME:` would be a drive letter.
_NAME = re.compile(r"(?=.{2,40}$)[a-z][a-z0-9]*(-[a-z0-9]+)*")


def new_plugin(
    name: Annotated[str, typer.Argument(help="What users will type for it, such as ble.")],
    kind: Annotated[Kind, typer.Option(case_sensitive=False, help="What it adds.")] = "scanner",
) -> None:
    """Write gsmloc-NAME/, a plugin that installs and works as it is, with tests."""
    name = canonical(name).replace("_", "-").removeprefix("gsmloc-")
    folder = Path(f"gsmloc-{name}")
    _check_name(name, kind)
    files = _files(name, kind)
    try:
        folder.mkdir()
    except FileExistsError:
        raise InputError(f"{folder} exists already; choose another name, or move it") from None
    try:
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    typer.echo(
        f"Wrote the {kind} {name} in {folder}/. Next, where gsmloc is installed:\n"
        f'  pip install -e "./{folder}[test]"\n'
        f"  pytest {folder}\n"
        f"  {FIRST_USE[kind].format(name=name)}"
    )


def _check_name(name: str, kind: Kind) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} will not do as a name; use 2 to 40 letters (a-z), digits and hyphens, "
            "starting with a letter"
        )
    if name == NONE or name in registry().names(kind) or find_spec(_package(name)):
        raise InputError(f"the name {name} is taken by gsmloc or a plugin; choose another")


def _files(name: str, kind: Kind) -> dict[str, str]:
    package, stem = _package(name), name.title().replace("-", "")
    words = {
        "name": name,
        "kind": kind,
        "package": package,
        "Class": stem + kind.title(),
        "Contract": f"{kind.title()}Contract",
        "typed": f"{name}:?interval=0" if kind == "scanner" else name,
        "first_use": FIRST_USE[kind].format(name=name),
    }
    templates = {
        ".gitignore": "gitignore",
        "README.md": "README.md",
        "pyproject.toml": "pyproject.toml",
        f"src/{package}/__init__.py": "register.py",
        f"src/{package}/{kind}.py": f"{kind}.py",
        f"tests/test_{package}.py": "test.py",
    }
    return {path: _template(source).substitute(words) for path, source in templates.items()}


def _template(name: str) -> Template:
    return Template((Path(__file__).parent / "templates" / f"{name}.in").read_text("utf-8"))


def _package(name: str) -> str:
    return "gsmloc_" + name.replace("-", "_")
