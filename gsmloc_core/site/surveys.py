"""A site's surveys: a file each, never rewritten, and one index that says which of them count.

Replacing the index is the only step that changes the site, so a kill leaves either state whole.
"""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from gsmloc_core.basics.atomic import replacing
from gsmloc_core.basics.errors import InputError, NewerFormatError, SiteError, first_line
from gsmloc_core.basics.names import fold, natural_key, suggestion
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.model.model import unit_clash
from gsmloc_core.plugin.contracts import Unit
from gsmloc_core.site.folder import Files
from gsmloc_core.site.journal import Journal, read_journal

FORMAT = 1
FOLDER = "surveys"
INDEX = f"{FOLDER}/index.json"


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

    def repeats(self, other: Survey) -> bool:
        return self.content == other.content or bool(self.source and self.source == other.source)


@dataclass(frozen=True)
class _Index:
    format: int
    surveys: list[Survey]


class Surveys:
    def __init__(self, files: Files) -> None:
        self._files = files

    def __iter__(self) -> Iterator[Survey]:
        content = self._files.read(INDEX)
        if content is None:
            return iter(())
        where = self._files.where(INDEX)
        try:
            if (version := msgspec.json.decode(content)["format"]) > FORMAT:
                raise NewerFormatError(where, version, FORMAT)
            surveys = msgspec.json.decode(content, type=_Index).surveys
            if any(not re.fullmatch(r"\w+\.(parquet|jsonl)", each.file) for each in surveys):
                raise ValueError("it names a file that is not a survey")
        except (ValueError, KeyError, TypeError, msgspec.MsgspecError) as error:
            raise SiteError(f"{where} is damaged ({first_line(error)}); restore a copy") from None
        return iter(surveys)

    def __getitem__(self, id: str) -> Survey:
        """By its id, or by its origin if only one has that."""
        found = [each for each in self if fold(id) in (each.id, fold(each.origin))]
        if len(found) != 1:
            problem = f"{len(found)} surveys are from" if found else "no survey"
            raise InputError(
                f"{problem} {id!r}; `gsmloc zones {self._files.label}` lists their ids"
            )
        return found[0]

    def read(self, survey: Survey) -> ScanTable:
        """A survey's scans under today's zone names, without those of removed zones."""
        name = f"{FOLDER}/{survey.file}"
        content = self._files.read(name)
        try:
            if content is None:
                raise ValueError("the file is missing")
            scans = read_journal(content) if name.endswith(".jsonl") else _from_parquet(content)
        except (ValueError, msgspec.MsgspecError) as error:
            raise SiteError(
                f"{self._files.where(name)} is damaged ({first_line(error)}); restore it, or "
                f"run `gsmloc zones remove-survey {self._files.label} {survey.id}`"
            ) from None
        if not survey.renamed:
            return scans
        today = {name: survey.renamed.get(fold(name), name) for name in set(scans.zones)}
        zones = np.array([today[name] for name in scans.zones], dtype=object)
        return scans.with_zones(zones)[(zones != "") | (scans.zones == "")]

    def add(
        self,
        tables: Sequence[tuple[str | Path, ScanTable, Unit | None]],
        *,
        calibrates: bool = False,
    ) -> list[Survey | None]:
        """Store (origin, scans, unit) each, all or none. None stands for one already stored.

        Give a file's origin as a `Path`.
        """
        with self._files.locked() as folder:
            surveys = list(self)
            results: list[Survey | None] = []
            try:
                for origin, unsorted, unit in tables:
                    _check_unit(unit, surveys)
                    scans = unsorted.sorted_by_time()
                    survey = _imported_survey(origin, scans, unit, calibrates)
                    if twin := next(filter(survey.repeats, surveys), None):
                        self._check_same_labels(twin, scans, str(origin), calibrates)
                        results.append(None)
                        continue
                    _write_parquet(scans, folder / FOLDER / survey.file)
                    surveys.append(survey)
                    results.append(survey)
                self._commit(surveys)
            except Exception:
                for unused in filter(lambda each: each not in self, filter(None, results)):
                    (folder / FOLDER / unused.file).unlink(missing_ok=True)
                raise
        return results

    def journal(
        self, origin: str, unit: Unit | None = None, *, calibrates: bool = False
    ) -> Journal:
        """A survey to append to. It joins the site with its first scan."""
        _check_unit(unit, list(self))
        survey = _new_survey("jsonl", origin, unit, calibrates)

        def register() -> None:
            with self._files.locked():
                self._commit([*(each for each in self if each.id != survey.id), survey])

        return Journal(self._files.writable() / FOLDER / survey.file, register)

    def remove(self, id: str) -> Survey:
        """Delete a survey and its file."""
        with self._files.locked() as folder:
            survey = self[id]
            self._commit([each for each in self if each.id != survey.id])
            (folder / FOLDER / survey.file).unlink(missing_ok=True)
        return survey

    def relabel(self, old: str, new: str, only: str | None = None) -> None:
        """Give a zone's scans another name, or with "" leave them out. The files stay whole."""
        with self._files.locked():
            surveys = []
            for survey in self:
                if only not in (None, survey.id):
                    surveys.append(survey)
                    continue
                renamed = {
                    label: new if fold(name) == fold(old) else name
                    for label, name in survey.renamed.items()
                }
                if any(fold(name) == fold(old) for name in set(self.read(survey).zones)):
                    renamed.setdefault(fold(old), new)
                surveys.append(replace(survey, renamed=renamed))
            self._commit(surveys)

    def restore(self, label: str) -> None:
        """Use the scans of a removed zone again, under the label that their files have."""
        with self._files.locked():
            removed = {old for each in self for old, new in each.renamed.items() if not new}
            if fold(label) not in removed:
                raise InputError(f"no removed zone {label!r}; {suggestion(label, removed)}")
            entry = (fold(label), "")
            self._commit(
                [
                    replace(each, renamed=dict(sorted(each.renamed.items() - {entry})))
                    for each in self
                ]
            )

    def digest(self) -> str:
        """Changes whenever training would see other scans or labels; "" without surveys."""
        marks = [
            (survey.content or self._length(survey), survey.calibrates, survey.renamed)
            for survey in self
        ]
        return hashlib.sha256(msgspec.json.encode(marks)).hexdigest()[:16] if marks else ""

    def _length(self, survey: Survey) -> int:
        try:
            with self._files.root.joinpath(f"{FOLDER}/{survey.file}").open("rb") as file:
                return file.seek(0, os.SEEK_END)
        except (FileNotFoundError, KeyError):
            return 0

    def _check_same_labels(
        self, twin: Survey, scans: ScanTable, origin: str, calibrates: bool
    ) -> None:
        stored = self.read(replace(twin, renamed={}))
        if calibrates != twin.calibrates or _labels(stored) != _labels(scans):
            raise InputError(
                f"{origin} has the scans of survey {twin.id} ({twin.origin}) but other labels or "
                f"another use; first run `gsmloc zones remove-survey {self._files.label} {twin.id}`"
            )

    def _commit(self, surveys: list[Survey]) -> None:
        if surveys != list(self):
            with replacing(self._files.writable() / INDEX) as scratch:
                scratch.write_bytes(
                    msgspec.json.format(msgspec.json.encode(_Index(FORMAT, surveys)))
                )


def _new_survey(
    suffix: str, origin: str, unit: Unit | None, calibrates: bool, content: str = ""
) -> Survey:
    id = content[:10] or os.urandom(5).hex()
    added = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return Survey(id, f"{id}.{suffix}", origin, added, unit, calibrates, content)


def _imported_survey(
    origin: str | Path, scans: ScanTable, unit: Unit | None, calibrates: bool
) -> Survey:
    survey = _new_survey("parquet", str(origin), unit, calibrates, _content_digest(scans))
    if not isinstance(origin, Path):
        return survey
    with origin.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(scans.levels.tobytes())
    return replace(survey, origin=origin.name, source=digest.hexdigest())


def _check_unit(unit: Unit | None, surveys: list[Survey]) -> None:
    for survey in surveys:
        if unit and survey.unit and unit != survey.unit:
            raise InputError(unit_clash(unit, survey.unit))


def _labels(scans: ScanTable) -> Counter[str]:
    return Counter(map(fold, scans.zones))


def _content_digest(scans: ScanTable) -> str:
    """The same for the same scans, whatever the file's format or its order of rows and columns."""
    channels = tuple(sorted(scans.heard_channels(), key=natural_key))
    levels = np.nan_to_num(scans.aligned(channels), nan=np.inf)
    rows = sorted(
        hashlib.blake2b(f"{moment:.6f} {fold(device)}".encode() + row.tobytes()).digest()
        for moment, device, row in zip(scans.times, scans.devices, levels, strict=True)
    )
    return hashlib.sha256(msgspec.json.encode(channels) + b"".join(rows)).hexdigest()


def _write_parquet(scans: ScanTable, path: Path) -> None:
    from gsmloc_core.tables.write import write_table

    path.parent.mkdir(exist_ok=True)
    write_table(scans, path)


def _from_parquet(content: bytes) -> ScanTable:
    """Exactly as it was stored, with none of the guesses that a user's file needs."""
    import polars as pl

    try:
        frame = pl.read_parquet(content)
        levels = frame[:, 3:]
        return ScanTable.of(
            levels.columns,
            np.ascontiguousarray(levels.to_numpy()),
            frame["time"].dt.epoch("us").to_numpy() / 1e6,
            frame["device"].fill_null("").to_list(),
            frame["zone"].fill_null("").to_list(),
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ValueError(first_line(error)) from error
