"""Names of zones, devices and channels match regardless of case and surrounding spaces."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache


def tidy(name: str) -> str:
    """A name as it is shown."""
    if not name.isprintable():  # a control code could drive the terminal that shows the name
        name = "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in name)
    return unicodedata.normalize("NFC", " ".join(name.split()))


@lru_cache(maxsize=8_192)
def canonical(name: str) -> str:
    """A name as it is compared."""
    return tidy(name).casefold()


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """A test for these names, in which * and ? are wildcards."""
    names = set(patterns)
    wildcards = [name for name in names if "*" in name or "?" in name]
    return lambda name: name in names or any(fnmatchcase(name, each) for each in wildcards)


def natural_key(name: str) -> tuple[list[tuple[int, str]], str]:
    """Sort key that puts room2 before room10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part) if index % 2 else 0, part) for index, part in enumerate(parts)], name


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest match, or the choices."""
    from difflib import get_close_matches

    choices = sorted(known, key=natural_key)
    if close := get_close_matches(canonical(name), choices, n=1):
        return f"did you mean {close[0]!r}?"
    if not choices:
        return "there are none"
    return "choose from " + ", ".join(choices[:12]) + (", ..." if len(choices) > 12 else "")


class Spellings:
    """Maps every spelling of a name to the first one met."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._first: dict[str, str] = {}
        for name in names:
            self(name)

    def __call__(self, name: str) -> str:
        return self._first.setdefault(canonical(name), tidy(name))
