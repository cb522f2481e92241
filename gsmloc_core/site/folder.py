"""A site's files, wherever they are: a folder, an installed package or a bundle."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from pathlib import Path

from gsmloc_core.basics.atomic import staging, sync_folder
from gsmloc_core.basics.errors import SiteError

CONFIG = "site.yaml"
MODEL = "model.zip"
SURVEYS = "surveys"
INDEX = f"{SURVEYS}/index.json"

LOCK = ".lock"
LOCK_SECONDS = 60
COMMITTED = ".committed"


@dataclass(frozen=True)
class Files:
    root: Traversable
    label: str
    """The site as the user named it."""
    folder: Path | None = None
    """None where the site is read-only."""

    def where(self, name: str) -> str:
        return str(Path(self.label, name))

    def read(self, name: str) -> bytes | None:
        """A file's content, or None if there is no such file."""
        try:
            return self.root.joinpath(name).read_bytes()
        except (FileNotFoundError, KeyError):
            return None

    def writable(self) -> Path:
        if self.folder is None:
            raise SiteError(
                f"{self.label} is a packed or installed site, so it is read-only; "
                f"make a copy to change with `gsmloc init FOLDER --like {self.label}`"
            )
        return self.folder

    @contextmanager
    def locked(self) -> Iterator[Path]:
        """The folder, for one writer at a time. Readers need no lock: every write is atomic."""
        from filelock import FileLock, Timeout

        folder = self.writable()
        try:
            with FileLock(folder / LOCK, timeout=LOCK_SECONDS, is_singleton=True) as lock:
                if lock.lock_counter == 1:
                    _settle(folder)
                yield folder
        except Timeout:
            raise SiteError(f"another command is changing {self.label}; try again") from None

    @contextmanager
    def changing(self) -> Iterator[Transaction]:
        """Changes that all take effect if the block ends well, and otherwise none does."""
        with self.locked() as folder:
            transaction = Transaction(folder)
            try:
                yield transaction
                transaction.commit()
            finally:
                _settle(folder)

    def settle(self) -> None:
        """Wait for a committed change to be in place, or complete it if its writer was killed."""
        if self.folder and any(self.folder.glob(f"{COMMITTED}.*")):
            with self.locked():
                pass


@dataclass(frozen=True)
class Transaction:
    """Stages files beside their places. An empty file commits them, and then they are renamed."""

    folder: Path
    token: str = field(default_factory=lambda: os.urandom(4).hex())

    def replacing(self, name: str) -> AbstractContextManager[Path]:
        """A path to write the file's new content to."""
        (self.folder / name).parent.mkdir(exist_ok=True)
        return staging(self.folder / name, self.token)

    def write(self, name: str, content: bytes) -> None:
        with self.replacing(name) as scratch:
            scratch.write_bytes(content)

    def delete_survey(self, file: str) -> None:
        (self.folder / SURVEYS / f".{self.token}.gone.{file}").touch()

    def commit(self) -> None:
        for parent in {path.parent for path in _staged(self.folder, self.token)}:
            sync_folder(parent)
        (self.folder / f"{COMMITTED}.{self.token}").touch()
        sync_folder(self.folder)


def _settle(folder: Path) -> None:
    """Carry out what was committed, and delete what was not: it may hold scans."""
    for mark in folder.glob(f"{COMMITTED}.*"):
        staged = _staged(folder, glob.escape(mark.suffix[1:]))
        for path in staged:
            _, _, action, name = path.name.split(".", 3)
            if action == "gone":
                path.with_name(name).unlink(missing_ok=True)
            else:
                path.replace(path.with_name(name))
        for parent in {path.parent for path in staged}:
            sync_folder(parent)
        mark.unlink()
    for path in _staged(folder, "*"):
        path.unlink()
    for spool in folder.glob(f"{SURVEYS}/.parts.*"):  # of an import that 0.1.0 was killed in
        shutil.rmtree(spool)


def _staged(folder: Path, token: str) -> list[Path]:
    """In an order that never lets the index list a file that is not there."""
    staged = sorted(folder.glob(f"{SURVEYS}/.{token}.part.*"), key=lambda p: p.suffix == ".json")
    staged += folder.glob(f"{SURVEYS}/.{token}.gone.*")
    for target in ((folder / name).resolve() for name in (MODEL, CONFIG)):
        staged += target.parent.glob(f".{token}.part.{glob.escape(target.name)}")
    return staged
