"""A site's files, wherever they are: a folder, an installed package or a bundle."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path

from gsmloc_core.basics.errors import SiteError

LOCK = ".lock"
LOCK_SECONDS = 60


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
            with FileLock(folder / LOCK, timeout=LOCK_SECONDS, is_singleton=True):
                # Only a writer that was killed leaves these, and they may hold scans.
                for pattern in (".*.part.model.zip", "surveys/.*.part.*"):
                    for leftover in folder.glob(pattern):
                        leftover.unlink()
                yield folder
        except Timeout:
            raise SiteError(f"another command is changing {self.label}; try again") from None
