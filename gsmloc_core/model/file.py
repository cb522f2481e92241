"""The model on disk: a zip of one JSON document and plain arrays. Reading it runs no code."""

from __future__ import annotations

import io
import json
import logging
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gsmloc_core.basics.atomic import replacing
from gsmloc_core.basics.errors import (
    GsmlocError,
    NewerFormatError,
    PluginError,
    SiteError,
    first_line,
)
from gsmloc_core.model import format1
from gsmloc_core.model.model import Model, Provenance, Spectra
from gsmloc_core.model.pipeline import Pipeline
from gsmloc_core.model.values import Decoder, Encoder
from gsmloc_core.plugin.calibration import Calibration
from gsmloc_core.plugin.recipe import Stage
from gsmloc_core.plugin.registry import Registry
from gsmloc_core.plugin.state import fields_of

FORMAT = 2
DOCUMENT = "model.json"
MAX_BYTES = 1 << 30
LIBRARIES = ("numpy", "scikit-learn", "scipy", "skops")

log = logging.getLogger("gsmloc")


def write_model(model: Model, path: Path) -> None:
    """Write atomically. The same model always gives the same bytes."""
    encoder = Encoder()
    document = {
        "format": FORMAT,
        "libraries": {name: version(name) for name in LIBRARIES},
        "provenance": msgspec.to_builtins(model.provenance),
        "channels": model.channels,
        "zones": model.zones,
        "unit": model.unit,
        "range_margin": model.range_margin,
        "trace_share": model.trace_share,
        "sharpness": model.pipeline.sharpness,
        "stages": [encoder.stage(stage) for stage in model.pipeline.stages],
        "calibration": encoder.fields(fields_of(model.calibration)),
        "spectra": encoder.fields(fields_of(model.spectra)),
    }
    members = encoder.members | {DOCUMENT: json.dumps(document, allow_nan=False).encode()}
    if sum(map(len, members.values())) > MAX_BYTES:
        raise SiteError("the model is past the limit of 1 GiB; choose a smaller classifier")
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system = 3
            archive.writestr(member, content)


def read_model(content: bytes, registry: Registry, where: str) -> Model:
    """`where` names the file in errors."""
    with _opened(content, where) as (archive, document):
        decoder = Decoder(archive.read, document["libraries"].get("scikit-learn"))
        with _minding_versions(decoder, where):
            provenance = msgspec.convert(document["provenance"], Provenance)
            stages = provenance.recipe.stages()[: len(provenance.recipe.transforms) + 1]
            *transforms, classifier = (
                _restored(decoder, registry, kind, stage, state, where)
                for (kind, stage), state in zip(stages, document["stages"], strict=True)
            )
            model = Model(
                tuple(document["channels"]),
                tuple(document["zones"]),
                Pipeline(transforms, classifier, float(document["sharpness"])),
                msgspec.convert(decoder.fields(document["calibration"]), Calibration),
                msgspec.convert(decoder.fields(document["spectra"]), Spectra),
                provenance,
                document["unit"],
                float(document["range_margin"]),
                float(document["trace_share"]),
            )
            _check(model)
        return model


def read_provenance(content: bytes, where: str) -> Provenance:
    """How a model was made, without needing its plugins."""
    with _opened(content, where) as (_, document):
        return msgspec.convert(document["provenance"], Provenance)


@contextmanager
def _opened(content: bytes, where: str) -> Iterator[tuple[zipfile.ZipFile, Any]]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError("it unpacks past the limit of 1 GiB")
            document = json.loads(archive.read(DOCUMENT))
            if document["format"] > FORMAT:
                raise NewerFormatError(where, document["format"], FORMAT)
            yield archive, format1.migrated(document) if document["format"] == 1 else document
    except (NewerFormatError, PluginError):
        raise
    except Exception as error:
        raise SiteError(
            f"{where}: the model is damaged ({first_line(error)}); "
            "run `gsmloc train` again or restore a copy"
        ) from error


def _restored(
    decoder: Decoder, registry: Registry, kind: str, stage: Stage, state: Any, where: str
) -> Any:
    try:
        cls = registry.load(kind, stage.name)
    except GsmlocError as error:
        raise PluginError(f"{where} needs a plugin: {error}") from error
    try:
        return decoder.stage(cls, state)
    except msgspec.ValidationError as error:
        if not re.search(r"unknown field|Invalid value .*\.version`", str(error)):
            raise
        raise PluginError(
            f"{where}: a later release of the {kind} {stage.name!r} stored it ({error}); "
            "upgrade it, or run `gsmloc train` again"
        ) from error


@contextmanager
def _minding_versions(decoder: Decoder, where: str) -> Iterator[None]:
    """Only scikit-learn's own objects depend on its version. Arrays do not."""

    def mismatch() -> str | None:
        fitted = decoder.sklearn_version
        if not (decoder.met_sklearn and fitted) or fitted == version("scikit-learn"):
            return None
        return (
            f"{where} was trained with scikit-learn {fitted}, but {version('scikit-learn')} is "
            "installed; install that version, or run `gsmloc train` again"
        )

    try:
        yield
    except PluginError:
        raise
    except Exception as error:
        if line := mismatch():
            raise PluginError(line) from error
        raise
    if line := mismatch():
        _warn_once(line)


@cache
def _warn_once(line: str) -> None:
    log.warning("%s", line)


def _check(model: Model) -> None:
    """A model whose parts do not fit together should fail now, not in the middle of tracking."""
    scan = np.full((1, len(model.channels)), model.spectra.ceiling, dtype=np.float32)
    widths = {model.pipeline.judge(scan)[0].shape[1], model.calibration.classes, len(model.zones)}
    if len(widths) > 1 or model.calibration.zones[: len(model.zones)] != model.zones:
        raise ValueError("its parts disagree on the zones")
