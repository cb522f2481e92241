"""Writes a site as a bundle. The same site always gives the same bytes."""

import hashlib
import logging
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gsmloc_core.basics.atomic import replacing
from gsmloc_core.basics.errors import SiteError
from gsmloc_core.basics.names import canonical
from gsmloc_core.site import bundle
from gsmloc_core.site.folder import CONFIG, MODEL
from gsmloc_core.site.site import ENTRY_POINT_GROUP, Site

# No Requires-Dist: pip would ask an index for those names, and anyone may own them there.
# The classifier makes PyPI refuse an upload.
_METADATA = """\
Metadata-Version: 2.1
Name: {name}
Version: {version}
Summary: A site for gsmloc: data only
Classifier: Private :: Do Not Upload
"""
_WHEEL = "Wheel-Version: 1.0\nGenerator: gsmloc\nRoot-Is-Purelib: true\nTag: py3-none-any\n"

log = logging.getLogger("gsmloc")


@dataclass(frozen=True)
class Packed:
    path: Path
    requires: list[bundle.Requirement]


def pack(site: Site, folder: Path, *, with_surveys: bool = False) -> Packed:
    """Write the site's bundle into a folder. Surveys say who was where when: they stay out."""
    stages = site.model().provenance.recipe.stages()
    if reason := site.staleness():
        log.warning("%s", reason)
    providers = (bundle.provider(site.registry, kind, stage.name) for kind, stage in stages)
    requires = list(dict.fromkeys(providers))
    files = _site_files(site, with_surveys)
    manifest = msgspec.json.encode(bundle.Manifest(bundle.FORMAT, requires))
    files[bundle.MANIFEST] = msgspec.json.format(manifest) + b"\n"
    stem, members = _wheel(site.name, files)
    archive = bundle.zipped(members).getbuffer()
    if len(archive) > bundle.MAX_BYTES or len(members) > bundle.MAX_MEMBERS:
        raise SiteError(
            f"the bundle would pass the limit of {bundle.MAX_BYTES:,} bytes or "
            f"{bundle.MAX_MEMBERS:,} files; leave the surveys out"
        )
    path = folder / f"{stem}-py3-none-any.whl"
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(archive)
    return Packed(path, requires)


def _site_files(site: Site, with_surveys: bool) -> dict[str, bytes]:
    files = {}
    for name in (CONFIG, MODEL):
        if (content := site.files.read(name)) is None:
            raise SiteError(f"{site.files.where(name)} is missing; restore it")
        files[name] = content
    return files | (site.surveys.contents() if with_surveys else {})


def _wheel(site: str, files: dict[str, bytes]) -> tuple[str, dict[str, bytes]]:
    """The wheel's name and version, and its members."""
    package = bundle.package_of(site)
    members = {f"{package}/{name}": content for name, content in files.items()}
    # pip skips a wheel whose version it has already, so the version follows the content.
    version = f"1+h{hashlib.sha256(_record(members).encode()).hexdigest()[:10]}"
    info = f"{package}-{version}.dist-info"
    listed_as = re.sub(r"[^\w .-]", "_", canonical(site))
    texts = {
        "METADATA": _METADATA.format(name=package.replace("_", "-"), version=version),
        "WHEEL": _WHEEL,
        "entry_points.txt": f"[{ENTRY_POINT_GROUP}]\n{listed_as} = {package}\n",
    }
    members |= {f"{info}/{name}": text.encode() for name, text in texts.items()}
    members[f"{info}/RECORD"] = f"{_record(members)}{info}/RECORD,,\n".encode()
    return f"{package}-{version}", members


def _record(members: dict[str, bytes]) -> str:
    rows = (f"{name},{bundle.checksum(data)},{len(data)}\n" for name, data in members.items())
    return "".join(rows)
