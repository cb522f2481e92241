"""A site: its zones, its surveys and its trained model."""

from __future__ import annotations

import json
import logging
import os
import re
from contextlib import suppress
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from gsmloc_core.basics.errors import InputError, SiteError
from gsmloc_core.basics.names import Spellings, canonical, matcher, suggestion
from gsmloc_core.data.passing import passing_channels
from gsmloc_core.data.scans import ScanTable, respelled
from gsmloc_core.data.sparse import SparseScans
from gsmloc_core.engine.engine import Engine
from gsmloc_core.model.file import read_model, read_provenance
from gsmloc_core.model.model import Model, Provenance
from gsmloc_core.plugin.recipe import Stage
from gsmloc_core.plugin.registry import Registry
from gsmloc_core.site import bundle
from gsmloc_core.site.config import parse_config
from gsmloc_core.site.folder import CONFIG, INDEX, MODEL, Files
from gsmloc_core.site.history import Models
from gsmloc_core.site.index import Survey
from gsmloc_core.site.surveys import Surveys

ENTRY_POINT_GROUP = "gsmloc.sites"

TEMPLATE = """\
name: {name}

# Which zones adjoin. Without edges, any zone may follow any other.
edges:
  # - [kitchen, hall]
  # - [bedroom, hall]

# Optional, for floor plans and the tracker. Outlines are in metres, stays in seconds.
zones:
  # hall: {{title: Hall, floor: 0, stay: 5, outline: [[0, 0], [6, 0], [6, 2], [0, 2]]}}
"""

log = logging.getLogger("gsmloc")


class Site:
    """Opening a site reads data only: nothing is unpickled and none of its code is run."""

    def __init__(self, files: Files, registry: Registry | None = None) -> None:
        files.settle()
        content = files.read(CONFIG)
        if content is None:
            raise SiteError(f"{files.label} has no {CONFIG}; run `gsmloc init {files.label}`")
        self.files = files
        self.folder = files.folder
        self.path = files.root if isinstance(files.root, Path) else Path(files.label).absolute()
        self.config = parse_config(content, files.where(CONFIG))
        self.name = self.config.name
        self.graph = self.config.graph
        self.surveys = Surveys(files)
        self.registry = registry or Registry()
        self.models = Models(files, self.registry)

    @classmethod
    def open(cls, where: str | os.PathLike[str], registry: Registry | None = None) -> Site:
        """A folder, a packed bundle or the name of an installed site."""
        label, path = os.fspath(where), Path(where)
        if path.name == CONFIG and path.is_file():
            label, path = str(path.parent), path.parent
        registry = registry or Registry()
        if path.is_file():
            return cls(bundle.open_bundle(path, label, registry), registry)
        # A bundle that the user installed comes before a sample site of the same name.
        if not (path / CONFIG).exists() and (
            folder := bundle.installed_bundle(label) or installed_sites().get(canonical(label))
        ):
            return cls(bundle.open_installed(folder, label, registry), registry)
        if not path.exists():
            known = [*installed_sites(), *(p.parent.name for p in Path().glob(f"*/{CONFIG}"))]
            raise SiteError(
                f"no site {label!r} ({suggestion(label, known)}); "
                f"to start one, run `gsmloc init {label}`"
            )
        return cls(Files(path.absolute(), label, path.absolute()), registry)

    @classmethod
    def create(
        cls,
        folder: str | os.PathLike[str],
        registry: Registry | None = None,
        like: Site | None = None,
    ) -> Site:
        """A new site, empty or with the zones and the model of another, and a bundle's surveys."""
        path = Path(folder)
        if (path / CONFIG).exists():
            raise SiteError(f"{path} is a site already; choose another folder")
        # A JSON string is a YAML string, whatever the folder is called.
        name = json.dumps(path.resolve().name or "site", ensure_ascii=False)
        files = {CONFIG: TEMPLATE.format(name=name).encode()}
        if like:
            files = {each: like.files.read(each) or b"" for each in (MODEL, CONFIG)}
            files[CONFIG] = re.sub(
                rb"(?m)^name:[^#\r\n]*?(?=\s*(#|$))",
                lambda _: f"name: {name}".encode(),
                files[CONFIG],
            )
            files |= {} if like.folder else like.surveys.contents()
        if INDEX in files and (path / INDEX).exists():
            raise SiteError(f"{path} has surveys already; choose another folder")
        path.mkdir(parents=True, exist_ok=True)
        with Files(path, str(path), path).changing() as transaction:
            for each in filter(files.get, files):
                transaction.write(each, files[each])
        return cls.open(path, registry)

    def engine(
        self, tracker: str | Stage | None = None, adapter: str | Stage | None = None
    ) -> Engine:
        """An engine with the model's own tracker and adapter, or those named, or "none"."""
        if reason := self.staleness():
            log.warning("%s", reason)
        return self.engine_for(self.model(), tracker, adapter)

    def engine_for(
        self, model: Model, tracker: str | Stage | None = None, adapter: str | Stage | None = None
    ) -> Engine:
        """The same for a model other than the stored one."""
        recipe = model.provenance.recipe
        stages = {"tracker": tracker or recipe.tracker, "adapter": adapter or recipe.adapter}
        parts = {
            kind: self.registry.create(kind, stage.name, stage.options)
            for kind, spelled in stages.items()
            if (stage := Stage.parse_optional(spelled))
        }
        return Engine(model, self.graph, **parts)

    def model(self) -> Model:
        """The stored model, read anew."""
        content = self.files.read(MODEL)
        if content is None:
            raise SiteError(
                f"{self.files.label} has no model; run `gsmloc train {self.files.label}`"
            )
        return read_model(content, self.registry, self.files.where(MODEL))

    def provenance(self) -> Provenance | None:
        """How the stored model was made; None if there is none."""
        content = self.files.read(MODEL)
        return None if content is None else read_provenance(content, self.files.where(MODEL))

    def save_model(self, model: Model) -> None:
        self.models.add(model)

    def stamp(self) -> object:
        """A cheap value that changes when the settings, the model or the bundle are written.

        Open the site again when it does. Surveys do not change it.
        """
        stamps = []
        for file in (self.path / CONFIG, self.path / MODEL) if self.path.is_dir() else (self.path,):
            with suppress(OSError):
                found = file.stat()
                stamps.append((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
        return tuple(stamps)

    def scans(self, *, calibrating: bool = False) -> ScanTable:
        """The surveys that train, or those that only calibrate, with one spelling a name.

        Channels that site.yaml ignores, and those of passing transmitters, are left out.
        """
        surveys = list(self.surveys)
        chosen = [survey for survey in surveys if survey.calibrates == calibrating]
        own = SparseScans.concat(map(self.surveys.read, chosen))
        # The other surveys, too, show which transmitters stay.
        others = [self.surveys.read(each) for each in surveys if chosen and each not in chosen]
        passing = passing_channels(SparseScans.concat([own, *others]) if others else own)
        ignored = matcher(self.config.ignore)
        lasting = np.flatnonzero(~passing[: len(own.channels)]).tolist()
        try:
            scans = own.with_columns(
                [at for at in lasting if not ignored(own.channels[at])]
            ).dense()
        except InputError as error:
            raise SiteError(
                f"{self.files.label}: {error}; `ignore` in {CONFIG} leaves channels out"
            ) from None
        scans.devices = respelled(scans.devices, Spellings())
        scans.zones = respelled(scans.zones, Spellings(self.graph.names))
        return scans

    def inputs(self, surveys: list[Survey] | None = None) -> str:
        """A digest of what training reads, or would with these surveys; "" without any."""
        digest = self.surveys.digest(surveys)
        return " ".join([digest, *self.config.ignore]) if digest else ""

    def staleness(self) -> str | None:
        """Why the model should be trained again, if it should."""
        if not (inputs := self.inputs()) or not (provenance := self.provenance()):
            return None
        remedy = f"run `gsmloc train {self.files.label}`"
        if inputs.partition(" ")[0] != provenance.inputs.partition(" ")[0]:
            return f"the model is older than its surveys; {remedy}"
        if inputs != provenance.inputs or str(self.config.preset) != provenance.declared:
            return f"the model is older than the settings in {CONFIG}; {remedy}"
        return None

    def training_due(self) -> bool:
        """Whether to train unasked: the model is missing or stale, and was not rolled back to."""
        if not (self.folder and self.inputs()):
            return False
        return not self.provenance() or bool(self.staleness() and not self.models.rolled_back())


def installed_sites() -> dict[str, Path]:
    """The folder of each installed site, found without importing its package."""
    sites = {}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        package, *inner = point.module.split(".")
        spec = find_spec(package)
        for location in (spec and spec.submodule_search_locations) or ():
            if Path(location, *inner, CONFIG).is_file():
                sites[canonical(point.name)] = Path(location, *inner)
    return sites
