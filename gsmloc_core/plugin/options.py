"""Checks a plugin's options against its constructor, and converts them from text."""

import inspect
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from gsmloc_core.basics.errors import InputError
from gsmloc_core.basics.names import canonical, suggestion

_SWITCHES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


def option_types(factory: type, *, positional: int = 0) -> dict[str, Any]:
    """Each option's type: its annotation or, without one, the type of its default."""
    constructor = inspect.getattr_static(factory, "__init__")
    hints = typing.get_type_hints(constructor, include_extras=True)
    parameters = list(inspect.signature(factory).parameters.values())[positional:]
    return {
        parameter.name: hints.get(parameter.name, _type_of(parameter.default))
        for parameter in parameters
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def checked_options(
    types: Mapping[str, Any], given: Mapping[str, Any], owner: str
) -> dict[str, Any]:
    """The options under their proper names and types. `owner` names the plugin in errors."""
    names = {_plain(name): name for name in types}
    options = {}
    for spelled, value in given.items():
        if (name := names.get(_plain(spelled))) is None:
            raise InputError(f"{owner} has no option {spelled!r}; {suggestion(spelled, names)}")
        options[name] = _converted(value, types[name], f"{owner}, option {_plain(name)}")
    return options


def known_options(types: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the given options that name one of `types`, however they are spelled."""
    names = set(map(_plain, types))
    return {spelled: value for spelled, value in given.items() if _plain(spelled) in names}


def _converted(value: Any, kind: Any, where: str) -> Any:
    readings = [value]
    if isinstance(value, str):
        word = canonical(value)
        readings += [word, _SWITCHES.get(word, word), [part.strip() for part in value.split(",")]]
        if word == "none" and type(None) in typing.get_args(kind):
            return None
    if (numeric := _number(value)) is not None and _takes_number(kind):
        readings.insert(0, numeric)
    problems = []
    for reading in readings:
        try:
            return msgspec.convert(reading, kind, strict=False, dec_hook=_path)
        except msgspec.ValidationError as error:
            problems.append(str(error))
    if choices := _choices(kind):
        problems[0] = suggestion(str(value), choices)
    raise InputError(f"{where}: {value!r} will not do; {problems[0][0].lower()}{problems[0][1:]}")


def _number(value: Any) -> float | None:
    """Text as a number, also in spellings that JSON lacks, such as `.5` and `+3`."""
    for kind in (int, float) if isinstance(value, str) else ():
        try:
            return kind(value)
        except ValueError:
            continue
    return None


def _takes_number(kind: Any) -> bool:
    return kind in (int, float, Any) or any(map(_takes_number, typing.get_args(kind)))


def _choices(kind: Any) -> list[str]:
    if typing.get_origin(kind) is typing.Literal:
        return [str(choice) for choice in typing.get_args(kind)]
    return [choice for part in typing.get_args(kind) for choice in _choices(part)]


def _path(kind: type, value: Any) -> Path:
    if kind is not Path:
        raise NotImplementedError(f"an option of type {kind.__name__} cannot be given as text")
    return Path(value)


def _type_of(default: Any) -> Any:
    return type(default) if isinstance(default, bool | int | float) else Any


def _plain(name: str) -> str:
    return canonical(name).replace("_", "-")
