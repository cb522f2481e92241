"""The model on disk: a zip of one JSON document and plain arrays. Reading it runs no code.

No class is ever imported by a name in the file. A stage's class comes from the plugin registry,
and the objects inside it must be of classes that its plugin has already imported.
"""

from __future__ import annotations

import io
import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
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
from gsmloc_core.model.model import Model, Provenance, Spectra
from gsmloc_core.model.pipeline import Pipeline
from gsmloc_core.plugin.calibration import Calibration
from gsmloc_core.plugin.estimator import Estimator
from gsmloc_core.plugin.recipe import Stage
from gsmloc_core.plugin.registry import Registry

FORMAT = 1
DOCUMENT = "model.json"
MAX_BYTES = 1 << 30

SKOPS_ALLOWED = ("sklearn.tree._tree.Tree",)
"""Allowed beside what skops trusts by default. A file cannot add to it."""


def write_model(model: Model, path: Path) -> None:
    """Write atomically. The same model always gives the same bytes."""
    members: dict[str, bytes] = {}
    stages = [*model.pipeline.transforms, model.pipeline.classifier]
    document = {
        "format": FORMAT,
        "provenance": msgspec.to_builtins(model.provenance),
        "channels": model.channels,
        "zones": model.zones,
        "unit": model.unit,
        "sharpness": model.pipeline.sharpness,
        "stages": [_encode_state(stage, members) for stage in stages],
        "calibration": _encode_state(model.calibration, members),
        "spectra": _encode_state(model.spectra, members),
    }
    members[DOCUMENT] = json.dumps(document, allow_nan=False).encode()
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
        provenance = msgspec.convert(document["provenance"], Provenance)
        stages = provenance.recipe.stages()[: len(provenance.recipe.transforms) + 1]
        *transforms, classifier = (
            _restored(_stage_class(registry, kind, stage, where), state, archive)
            for (kind, stage), state in zip(stages, document["stages"], strict=True)
        )
        model = Model(
            tuple(document["channels"]),
            tuple(document["zones"]),
            Pipeline(transforms, classifier, float(document["sharpness"])),
            Calibration(**_decode_state(document["calibration"], archive)),
            Spectra(**_decode_state(document["spectra"], archive)),
            provenance,
            document["unit"],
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
            yield archive, document
    except (NewerFormatError, PluginError):
        raise
    except Exception as error:
        raise SiteError(
            f"{where}: the model is damaged ({first_line(error)}); "
            "run `gsmloc train` again or restore a copy"
        ) from error


def _stage_class(registry: Registry, kind: str, stage: Stage, where: str) -> Any:
    try:
        return registry.load(kind, stage.name)
    except GsmlocError as error:
        raise PluginError(f"{where} needs a plugin: {error}") from error


def _check(model: Model) -> None:
    """A model whose parts do not fit together should fail now, not in the middle of tracking."""
    scan = np.full((1, len(model.channels)), model.spectra.ceiling, dtype=np.float32)
    widths = {model.pipeline.judge(scan)[0].shape[1], model.calibration.classes, len(model.zones)}
    if len(widths) > 1 or model.calibration.zones[: len(model.zones)] != model.zones:
        raise ValueError("its parts disagree on the zones")


def _encode_state(owner: Any, members: dict[str, bytes]) -> dict[str, Any]:
    return {name: _encode(value, members) for name, value in vars(owner).items()}


def _decode_state(state: dict[str, Any], archive: zipfile.ZipFile) -> dict[str, Any]:
    return {name: _decode(value, archive) for name, value in state.items()}


def _encode(value: Any, members: dict[str, bytes]) -> Any:
    """JSON for a value. Anything but a plain scalar or a list becomes a one-key object."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return [_encode(item, members) for item in value]
    if type(value) is tuple:
        return {"tuple": _encode(list(value), members)}
    if type(value) is dict:
        return {"dict": [_encode(list(pair), members) for pair in value.items()]}
    if isinstance(value, Estimator):
        return {"estimator": [_qualified(type(value)), _encode_state(value, members)]}
    name = str(len(members))
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        np.save(buffer := io.BytesIO(), value, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
        return {"array": f"{name}.npy"}
    members[f"{name}.skops"] = _skops_bytes(value)
    return {"skops": f"{name}.skops"}


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case list():
            return [_decode(item, archive) for item in value]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(_decode(items, archive))
        case {"dict": pairs}:
            return dict(_decode(pairs, archive))
        case {"estimator": [name, state]}:
            return _restored(_imported_estimators(Estimator)[name], state, archive)
        case {"array": name}:
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        case {"skops": name}:
            import skops.io

            return skops.io.loads(archive.read(name), trusted=list(SKOPS_ALLOWED))
        case dict():
            raise ValueError(f"unknown kind of value {sorted(value)}")
    return value


def _restored(cls: type, state: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    estimator: Any = object.__new__(cls)
    vars(estimator).update(_decode_state(state, archive))
    return estimator


def _skops_bytes(value: Any) -> bytes:
    import skops.io

    content: bytes = skops.io.dumps(value)
    if refused := set(skops.io.get_untrusted_types(data=content)) - set(SKOPS_ALLOWED):
        raise PluginError(
            f"a fitted stage holds a {min(refused)}, which cannot be stored safely; "
            "its plugin should keep what it learns as arrays"
        )
    return content


def _imported_estimators(base: type[Estimator]) -> dict[str, type]:
    found: dict[str, type] = {_qualified(base): base}
    for subclass in base.__subclasses__():
        found |= _imported_estimators(subclass)
    return found


def _qualified(cls: type) -> str:
    """Without the module, so that a plugin may move a class and still read its old models."""
    return f"{cls.__module__.partition('.')[0]}:{cls.__qualname__}"
