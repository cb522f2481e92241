"""A bundle: a site as one wheel that holds only data. This module reads it; `packing` writes it.

    gsmloc_site_lab/bundle.json              the format, and the plugins that the model needs
    gsmloc_site_lab/site.yaml, model.zip     and surveys/, if they were asked for
    gsmloc_site_lab-VERSION.dist-info/       RECORD has every file's SHA-256

Nothing is ever unpacked to disk, and nothing is used before its checksum has passed.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import msgspec

from gsmloc_core.basics.errors import (
    GsmlocError,
    NewerFormatError,
    PluginError,
    SiteError,
    first_line,
)
from gsmloc_core.basics.names import canonical
from gsmloc_core.plugin.registry import Registry
from gsmloc_core.site.folder import Files

FORMAT = 1
MANIFEST = "bundle.json"
PACKAGE_PREFIX = "gsmloc_site_"

MAX_MEMBERS = 20_000
MAX_BYTES = 2_000_000_000
MAX_TEXT_BYTES = 8_000_000
"""For a member that is neither the model nor a survey."""
MAX_GROWTH = 64_000_000
"""`pack` does not compress. Another tool may have, but not so as to unpack this much larger."""

_MEMBER = re.compile(
    rf"{PACKAGE_PREFIX}\w+/(bundle\.json|site\.yaml|surveys/index\.json)"
    rf"|{PACKAGE_PREFIX}\w+/(?P<large>model\.zip|surveys/\w+\.(parquet|jsonl))"
    rf"|{PACKAGE_PREFIX}\w+-[\w.+]+\.dist-info/(METADATA|WHEEL|RECORD|entry_points\.txt)",
    re.ASCII,
)
_Word = Annotated[str, msgspec.Meta(pattern=r"\A[\w.+!-]*\Z", max_length=200)]


@dataclass(frozen=True)
class Requirement:
    """A stage of the model, and what provided it when the site was packed."""

    kind: _Word
    name: str
    distribution: _Word = ""
    version: _Word = ""


@dataclass(frozen=True)
class Manifest:
    format: int
    requires: list[Requirement]


def package_of(site: str) -> str:
    """The name under which a site is installed. Different sites get different ones."""
    name = canonical(site)
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", letters[:40])
    if not words or "-".join(words) != name:
        words.append(hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8])
    return PACKAGE_PREFIX + "_".join(words)


def checksum(content: bytes) -> str:
    """As a wheel's RECORD spells it."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
    return f"sha256={digest.decode().rstrip('=')}"


def zipped(members: Mapping[str, bytes]) -> io.BytesIO:
    """An archive that is the same on every machine: no clock, no owner, no compressor."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system, member.external_attr = 3, (stat.S_IFREG | 0o644) << 16
            archive.writestr(member, content)
    return buffer


def open_bundle(path: Path, label: str, registry: Registry) -> Files:
    """A bundle's files, checked and in memory, so that the file may be replaced at any time."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise SiteError(
                f"{label} is not a site; name a folder that has a site.yaml, "
                "or a bundle from `gsmloc pack` (SITE comes before any file)"
            )
        size = file.seek(0, io.SEEK_END)
        _check_size("the file", size, MAX_BYTES, label)
        with _reading(label), zipfile.ZipFile(file) as archive:
            listed = _listing(archive, size, label)
            manifest_name = _only(listed, rf"{PACKAGE_PREFIX}\w+/{MANIFEST}", MANIFEST, label)
            manifest = _manifest(_content(archive, listed[manifest_name], label), label)
            if strangers := [name for name in listed if not _MEMBER.fullmatch(name)]:
                raise _refusal(label, f"it holds {strangers[0]!r}, which is no part of a site")
            members = {name: _content(archive, member, label) for name, member in listed.items()}
            record = members.pop(_only(listed, r".*\.dist-info/RECORD", "RECORD", label))
            _check_record(record, members, "", label)
    _check_plugins(manifest, registry, label)
    root = zipfile.Path(zipped(members), manifest_name.removesuffix(MANIFEST))
    return Files(root, label)


def installed_bundle(site: str) -> Path | None:
    """The folder in which pip put a site's bundle, found without importing anything."""
    spec = find_spec(package_of(site))
    folders = map(Path, (spec and spec.submodule_search_locations) or ())
    return next((folder for folder in folders if (folder / MANIFEST).is_file()), None)


def open_installed(folder: Path, label: str, registry: Registry) -> Files:
    """An installed site's files. One that came from a bundle passes the same checks."""
    if (folder / MANIFEST).is_file():
        with _reading(label):
            manifest = _manifest((folder / MANIFEST).read_bytes(), label)
            records = folder.parent.glob(f"{folder.name}-*.dist-info/RECORD")
            paths = (path for path in folder.rglob("*") if path.is_file())
            names = (path.relative_to(folder.parent).as_posix() for path in paths)
            members = {n: (folder.parent / n).read_bytes() for n in names if _MEMBER.fullmatch(n)}
            _check_record(
                b"".join(map(Path.read_bytes, records)), members, f"{folder.name}/", label
            )
        _check_plugins(manifest, registry, label)
    return Files(folder, label)


@contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except GsmlocError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        csv.Error,
        msgspec.MsgspecError,
        EOFError,
        OSError,
        OverflowError,
        RuntimeError,
        ValueError,
    ) as error:
        raise _refusal(label, f"it is damaged ({first_line(error)})") from error


def _listing(archive: zipfile.ZipFile, size: int, label: str) -> dict[str, zipfile.ZipInfo]:
    """The archive's files by name, after the checks that need none of their content."""
    if len(archive.infolist()) > MAX_MEMBERS:
        raise _refusal(label, f"it is past the limit of {MAX_MEMBERS:,} files")
    # Cut short, a bundle ends with the model's own archive, and zipfile opens that one.
    if all(member.header_offset for member in archive.infolist()):
        raise _refusal(label, "it is damaged (cut short)")
    listed = {}
    room = min(size + MAX_GROWTH, MAX_BYTES)
    for member in archive.infolist():
        name = member.orig_filename
        leaves = re.search(r"^/|\\|:|(^|/)\.\.(/|$)", name)
        if leaves or stat.S_ISLNK(member.external_attr >> 16):
            raise _refusal(label, f"the path {name!r} leaves the archive")
        if name in listed:
            raise _refusal(label, f"it holds {name!r} twice")
        if (known := _MEMBER.fullmatch(name)) and not known["large"]:
            _check_size(repr(name), member.file_size, MAX_TEXT_BYTES, label)
        _check_size(repr(name), member.file_size, room, label)
        room -= member.file_size
        if not name.endswith("/"):
            listed[name] = member
    return listed


def _only(listed: Mapping[str, object], pattern: str, what: str, label: str) -> str:
    names = [name for name in listed if re.fullmatch(pattern, name, re.ASCII)]
    if len(names) != 1:
        raise _refusal(label, f"it has {len(names) or 'no'} {what}, so it is not a site's bundle")
    return names[0]


def _content(archive: zipfile.ZipFile, member: zipfile.ZipInfo, label: str) -> bytes:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _refusal(label, f"{member.filename!r} is compressed in a way that wheels are not")
    with archive.open(member) as file:
        try:
            # With a size, a member that lies about its own cannot fill the memory.
            return file.read(member.file_size)
        except zipfile.BadZipFile:
            raise _refusal(label, f"{member.filename!r} fails its checksum") from None


def _manifest(content: bytes, label: str) -> Manifest:
    """The format comes first: a later one may change all the rest."""
    versioned = msgspec.json.decode(content, type=dict[str, msgspec.Raw]).get("format", b"0")
    if (version := msgspec.json.decode(versioned, type=int)) > FORMAT:
        raise NewerFormatError(label, version, FORMAT)
    return msgspec.json.decode(content, type=Manifest)


def _check_record(record: bytes, members: Mapping[str, bytes], under: str, label: str) -> None:
    rows = (row for row in csv.reader(record.decode().splitlines()) if row)
    expected = {name: digest for name, digest, _ in rows if digest and name.startswith(under)}
    if missing := expected.keys() - members.keys():
        raise _refusal(label, f"{min(missing)!r} is missing")
    for name, content in members.items():
        if checksum(content) != expected.get(name):
            raise _refusal(label, f"{name!r} fails its checksum")


def _check_plugins(manifest: Manifest, registry: Registry, label: str) -> None:
    for needed in manifest.requires:
        wanted = f"{needed.distribution} {needed.version}".strip() or "its plugin"
        problem = f"{label} needs the {needed.kind} {needed.name!r}"
        if canonical(needed.name) not in registry.names(needed.kind):
            raise PluginError(f"{problem}, which is not installed; install {wanted}")
        have = provider(registry, needed.kind, needed.name)
        if have.distribution == needed.distribution and _release(have) < _release(needed):
            raise PluginError(f"{problem} of {wanted}, but {have.version} is installed; upgrade it")


def provider(registry: Registry, kind: str, name: str) -> Requirement:
    """What provides a stage here and now."""
    distribution = registry.distributions.get(registry.entry(kind, name).plugin)
    if distribution is None:
        return Requirement(kind, name)
    metadata = distribution.metadata
    return Requirement(kind, name, metadata["Name"], metadata["Version"])


def _release(requirement: Requirement) -> list[int]:
    """The leading numbers of a version, so that 1.2 and 1.2.0rc1 are alike."""
    numbers = re.split(r"[^0-9.]", requirement.version)[0].split(".")
    return [int(number or 0) for number in (*numbers, "", "", "")[:4]]


def _check_size(what: str, size: int, limit: int, label: str) -> None:
    if size > limit:
        raise _refusal(label, f"{what} is too large ({size:,} bytes, limit {limit:,})")


def _refusal(label: str, problem: str) -> SiteError:
    if len(problem) > 200:  # A damaged index makes names of kilobytes.
        problem = f"{problem[:120]}...{problem[-60:]}"
    return SiteError(f"{label} is refused: {problem}; copy it again, or run `gsmloc pack` again")
