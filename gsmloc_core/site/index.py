"""surveys/index.json: which surveys count, and what is known of each."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field, replace

import msgspec

from gsmloc_core.basics.errors import NewerFormatError
from gsmloc_core.basics.names import canonical
from gsmloc_core.plugin.contracts import Unit

FORMAT = 2
SURVEY_FILE = re.compile(r"\w+\.(parquet|jsonl)")


@dataclass(frozen=True)
class Survey:
    """One imported file or one recording."""

    id: str
    file: str
    origin: str
    added: str
    unit: Unit | None = None
    calibrates: bool = False
    """It calibrates the tracker, and the classifier does not learn from it."""
    content: str = ""
    """A digest of an imported file's scans, without their labels."""
    renamed: dict[str, str] = field(default_factory=dict)
    """Today's name for a label in the file; "" for a zone that was removed."""
    source: str = ""
    """A digest of the file's bytes and levels. It still matches if the times were a guess."""
    removed: dict[str, str] = field(default_factory=dict)
    """The name that a label had when its zone was removed, if it had been renamed."""
    checksum: str = ""
    """The SHA-256 of the stored file. A journal has a checksum on each line instead."""

    def repeats(self, other: Survey) -> bool:
        return self.content == other.content or bool(self.source and self.source == other.source)

    def zone_of(self, label: str) -> str:
        """Today's name for a label in the file; "" if its zone was removed."""
        return self.renamed.get(canonical(label), label)

    def removed_zone_of(self, label: str) -> str:
        """The name under which a label's zone was removed; "" if it is in use."""
        return "" if self.zone_of(label) else self.removed.get(canonical(label), label)

    def relabelled(self, label: str, zone: str) -> Survey:
        """With a label's scans in another zone, or with "" removed."""
        key = canonical(label)
        last = {key: self.renamed[key]} if not zone and key in self.renamed else {}
        return replace(self, renamed=self.renamed | {key: zone}, removed=self.removed | last)

    def restored(self, label: str) -> Survey:
        """With a label as it was before its zone was removed."""
        key, renamed, removed = canonical(label), dict(self.renamed), dict(self.removed)
        if key in removed:
            renamed[key] = removed.pop(key)
        else:
            del renamed[key]
        return replace(self, renamed=renamed, removed=removed)


def encode_index(surveys: list[Survey]) -> bytes:
    index = {"format": FORMAT, "checksum": _checksum(surveys), "surveys": surveys}
    return msgspec.json.format(msgspec.json.encode(index))


def decode_index(content: bytes, where: str) -> list[Survey]:
    """Raises ValueError if it is damaged."""
    try:
        index = msgspec.json.decode(content)
        if index["format"] > FORMAT:
            raise NewerFormatError(where, index["format"], FORMAT)
        if index["format"] != 1 and index["checksum"] != _checksum(index["surveys"]):
            raise ValueError("it fails its checksum")
        surveys = msgspec.convert(index["surveys"], list[Survey])
    except (KeyError, TypeError, msgspec.MsgspecError) as error:
        raise ValueError(error) from None
    if not all(SURVEY_FILE.fullmatch(survey.file) for survey in surveys):
        raise ValueError("it names a file that is not a survey")
    return surveys


def _checksum(surveys: object) -> str:
    return hashlib.sha256(msgspec.json.encode(surveys)).hexdigest()
