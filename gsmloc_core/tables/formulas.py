"""Keeps names from running as spreadsheet formulas, reversibly: `=x` is written `'=x`."""

import re

_RISKY = re.compile(r"\s*'*[=+\-@]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_GUARDED = re.compile(r"'\s*'*[=+\-@]")


def guarded(name: str) -> str:
    return f"'{name}" if _RISKY.match(name) and not _NUMBER.fullmatch(name) else name


def unguarded(cell: str) -> str:
    return cell[1:] if _GUARDED.match(cell) else cell
