"""The models that a site has had: a copy of each in models/, and an index that numbers them.

model.zip alone says which is in use, so one atomic write changes that, whoever makes it.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from gsmloc_core.basics.atomic import replacing
from gsmloc_core.basics.errors import (
    InputError,
    NewerFormatError,
    PluginError,
    SiteError,
    first_line,
)
from gsmloc_core.basics.names import canonical
from gsmloc_core.model.file import read_model, write_model
from gsmloc_core.model.model import Model
from gsmloc_core.plugin.registry import Registry
from gsmloc_core.site.folder import MODEL, Files

FORMAT = 1
MODELS = "models"
INDEX = f"{MODELS}/index.json"
MOST_MODELS = 20
MOST_BYTES = 500_000_000


@dataclass(frozen=True)
class ZoneFigures:
    zone: str
    scans: int
    held_out_accuracy: float | None


@dataclass(frozen=True)
class KeptModel:
    """The fields' names are part of the index's format."""

    number: int
    date: str | None
    """In UTC. A bundle states none."""
    digest: str
    """The SHA-256 of its file."""
    size: int
    pipeline: str = ""
    held_out_by: str = ""
    held_out_accuracy: float | None = None
    zones: tuple[ZoneFigures, ...] = ()
    """Under today's names."""
    levels: str = ""
    """A digest of the zones' mean levels, by which it is known after a zone is renamed."""
    surveys: tuple[str, ...] = ()
    """The ids of those that it learned from, if it was trained in this folder."""
    automatic: bool = False
    waiting: tuple[str, ...] = ()
    """New zones that automatic training left out, since they had too few scans."""
    replaced: int | None = None
    current: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.zone for each in self.zones)


@dataclass(frozen=True)
class _Index:
    format: int
    models: list[KeptModel]


class Models:
    def __init__(self, files: Files, registry: Registry) -> None:
        self._files = files
        self._registry = registry

    def all(self) -> list[KeptModel]:
        """Oldest first. A model.zip from elsewhere has the number under which it will be kept."""
        return self._with_current(self._files.read(MODEL))

    def current(self) -> KeptModel | None:
        return _current(self.all())

    def rolled_back(self) -> bool:
        """Whether an earlier model was put back, and nobody has trained since."""
        return _rolled_back(self.all())

    def add(
        self,
        model: Model,
        surveys: tuple[str, ...] = (),
        *,
        automatic: bool = False,
        waiting: tuple[str, ...] = (),
    ) -> KeptModel:
        """Put a model to use. It gets the next number, unless it equals the newest."""
        with self._files.locked() as folder:
            models = self._keep_current(folder)
            if automatic and _rolled_back(models):
                raise SiteError(
                    f"{self._files.label} was rolled back, so it is not trained automatically; "
                    f"to go on, run `gsmloc train {self._files.label}`"
                )
            content = _serialised(model, folder)
            kept = _described(_successor(models, content, time.time()), model)
            kept = replace(kept, surveys=surveys, automatic=automatic, waiting=waiting)
            if models and models[-1].current and models[-1].digest == kept.digest:
                kept = replace(models.pop(), surveys=surveys)
            models = _within_limits(_using(kept, [*models, kept]))
            _write(folder / _path(kept), content)
            _write(folder / MODEL, content)
            _save(models, folder)
            _delete_unlisted(models, folder)
        return kept

    def rollback(self, number: int | None = None) -> KeptModel:
        """Put a kept model to use: by default, the one that the current one replaced."""
        with self._files.locked() as folder:
            kept = self._chosen(self.all(), number)
            models = self._keep_current(folder)
            content, where = self._files.read(_path(kept)), self._files.where(_path(kept))
            if content is None or _sha256(content) != kept.digest:
                raise SiteError(f"{where} is missing or damaged; restore it or name another model")
            model = read_model(content, self._registry, where)
            if kept.zones and kept.names != model.calibration.zones:
                calibration = replace(model.calibration, zones=kept.names)
                zones = kept.names[: len(model.zones)]
                content = _serialised(replace(model, zones=zones, calibration=calibration), folder)
                kept = replace(kept, digest=_sha256(content), size=len(content))
                _write(folder / _path(kept), content)
            _save(_using(kept, models), folder)
            _write(folder / MODEL, content)
        return replace(kept, current=True)

    def _chosen(self, models: list[KeptModel], number: int | None) -> KeptModel:
        numbered, current = {each.number: each for each in models}, _current(models)
        if number is None:
            earlier = [each for each in numbered if not current or each < current.number]
            if not earlier:
                raise SiteError(f"{self._files.label} has no earlier model to go back to")
            number = current.replaced if current and current.replaced in earlier else earlier[-1]
        if number not in numbered:
            raise InputError(f"no model {number}; `gsmloc models {self._files.label}` lists them")
        return numbered[number]

    def _keep_current(self, folder: Path) -> list[KeptModel]:
        """Make sure that model.zip has a copy and an entry, before it is replaced."""
        (folder / MODELS).mkdir(exist_ok=True)
        models = self._with_current(content := self._files.read(MODEL))
        if content and (current := _current(models)):
            if self._files.read(_path(current)) != content:
                _write(folder / _path(current), content)
            if models != self._listed():
                _save(models, folder)
        return models

    def _with_current(self, content: bytes | None) -> list[KeptModel]:
        models = self._listed()
        if content is None:
            return _using(None, models)
        last, digest = _current(models), _sha256(content)
        if same := [each for each in models if each.digest == digest]:
            return _using(last if last in same else same[-1], models)
        folder = self._files.folder
        found = _successor(models, content, (folder / MODEL).stat().st_mtime if folder else None)
        try:
            found = _described(found, read_model(content, self._registry, self._files.where(MODEL)))
        except (NewerFormatError, PluginError):
            pass  # It is worth keeping, though its figures cannot be read here.
        except SiteError:
            return _using(None, models)
        if last and _differ_in_names(last, found):
            names = dict(zip(map(canonical, last.names), found.names, strict=True))
            last = replace(last, digest=digest, size=found.size, zones=found.zones)
            return _using(last, [_renamed(each, names) for each in models])
        return _using(found, [*models, found])

    def _listed(self) -> list[KeptModel]:
        if (content := self._files.read(INDEX)) is None:
            return []
        where = self._files.where(INDEX)
        try:
            if (version := msgspec.json.decode(content)["format"]) > FORMAT:
                raise NewerFormatError(where, version, FORMAT)
            return msgspec.json.decode(content, type=_Index).models
        except (KeyError, TypeError, ValueError, msgspec.MsgspecError) as error:
            raise SiteError(
                f"{where} is damaged ({first_line(error)}); restore a copy, or delete "
                f"{self._files.where(MODELS)} and with it the earlier models"
            ) from None


def _current(models: list[KeptModel]) -> KeptModel | None:
    return next((each for each in models if each.current), None)


def _rolled_back(models: list[KeptModel]) -> bool:
    return any(each.current for each in models[:-1])


def _using(kept: KeptModel | None, models: list[KeptModel]) -> list[KeptModel]:
    """The list with this entry, as the current one, in place of that of its number."""
    return [
        replace(kept, current=True)
        if kept and each.number == kept.number
        else replace(each, current=False)
        for each in models
    ]


def _successor(models: list[KeptModel], content: bytes, when: float | None) -> KeptModel:
    number, last = models[-1].number + 1 if models else 1, _current(models)
    date = None if when is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))
    replaced = last.number if last else None
    return KeptModel(number, date, _sha256(content), len(content), replaced=replaced, current=True)


def _described(kept: KeptModel, model: Model) -> KeptModel:
    calibration, zones = model.calibration, []
    for at, (zone, answers) in enumerate(
        zip(calibration.zones, calibration.confusion, strict=True)
    ):
        scans = int(model.spectra.counts[at]) if at < len(model.zones) else 0
        accuracy = float(answers[at] / answers.sum()) if scans and answers.any() else None
        zones.append(ZoneFigures(zone, scans, accuracy))
    return replace(
        kept,
        pipeline=str(model.provenance.recipe),
        held_out_by=model.provenance.held_out_by,
        held_out_accuracy=calibration.accuracy,
        zones=tuple(zones),
        levels=_sha256(model.spectra.mean.tobytes())[:16],
    )


def _differ_in_names(a: KeptModel, b: KeptModel) -> bool:
    alike = (a.levels, a.pipeline, len(a.zones)) == (b.levels, b.pipeline, len(b.zones))
    return alike and a.names != b.names


def _renamed(kept: KeptModel, names: Mapping[str, str]) -> KeptModel:
    """With today's names, unless two of its zones would then share one."""
    zones = tuple(replace(z, zone=names.get(canonical(z.zone), z.zone)) for z in kept.zones)
    distinct = len({canonical(each.zone) for each in zones}) == len(zones)
    return replace(kept, zones=zones) if distinct else kept


def _save(models: list[KeptModel], folder: Path) -> None:
    _write(folder / INDEX, msgspec.json.format(msgspec.json.encode(_Index(FORMAT, models))))


def _delete_unlisted(models: list[KeptModel], folder: Path) -> None:
    ours = {*folder.glob(f"{MODELS}/{'[0-9a-f]' * 16}.zip"), *folder.glob(f"{MODELS}/.*.part.*")}
    for path in ours - {folder / _path(each) for each in models}:
        path.unlink()


def _within_limits(models: list[KeptModel]) -> list[KeptModel]:
    """The oldest go first. A run of automatic models never pushes out the last that was chosen."""
    needed = {n for each in models if each.current for n in (each.number, each.replaced)}
    needed.update([each.number for each in models if not each.automatic][-1:])
    kept = list(models)
    for each in models:
        too_much = len(kept) > MOST_MODELS or sum(model.size for model in kept) > MOST_BYTES
        if too_much and each.number not in needed:
            kept.remove(each)
    return kept


def _serialised(model: Model, folder: Path) -> bytes:
    scratch = folder / MODELS / f".new.part.{MODEL}"
    write_model(model, scratch)
    content = scratch.read_bytes()
    scratch.unlink()
    return content


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _path(kept: KeptModel) -> str:
    return f"{MODELS}/{kept.digest[:16]}.zip"


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
