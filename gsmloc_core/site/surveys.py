"""A site's surveys: a file each, never rewritten, and one index that says which of them count."""

from __future__ import annotations

import hashlib
import logging
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from gsmloc_core.basics.errors import InputError, NewerFormatError, SiteError, first_line
from gsmloc_core.basics.names import canonical, suggestion, tidy
from gsmloc_core.basics.redaction import redacted
from gsmloc_core.data.scans import ScanTable
from gsmloc_core.data.sparse import SparseScans
from gsmloc_core.model.model import unit_clash
from gsmloc_core.plugin.contracts import Unit
from gsmloc_core.site import imported, journal
from gsmloc_core.site.folder import INDEX, SURVEYS, Files, Transaction
from gsmloc_core.site.index import SURVEY_FILE, Survey, decode_index, encode_index
from gsmloc_core.site.journal import Journal, check_storable

log = logging.getLogger("gsmloc")


class Surveys:
    def __init__(self, files: Files) -> None:
        self._files = files

    def __iter__(self) -> Iterator[Survey]:
        where, content = self._files.where(INDEX), self._files.read(INDEX)
        remedy = f"restore a copy, or run `gsmloc zones recover {self._files.label}`"
        if content is None:
            if not self._survey_files():
                return iter(())
            self._files.settle()  # the first survey may be arriving just now
            if (content := self._files.read(INDEX)) is None:
                raise SiteError(f"{where} is missing, but there are surveys; {remedy}")
        try:
            return iter(decode_index(content, where))
        except ValueError as error:
            raise SiteError(f"{where} is damaged ({first_line(error)}); {remedy}") from None

    def __getitem__(self, id: str) -> Survey:
        """By its id, or by its origin if only one has that."""
        id = redacted(id)
        found = [each for each in self if canonical(id) in (each.id, canonical(each.origin))]
        if len(found) != 1:
            problem = f"{len(found)} surveys are from" if found else "no survey"
            raise InputError(
                f"{problem} {id!r}; `gsmloc zones {self._files.label}` lists their ids"
            )
        return found[0]

    def read(self, survey: Survey) -> SparseScans:
        """A survey's scans under today's zone names, without those of removed zones."""
        scans = self._stored(survey)
        if not survey.renamed:
            return scans
        today = {label: survey.zone_of(label) for label in set(scans.zones)}
        zones = np.array([today[label] for label in scans.zones], dtype=object)
        return scans.with_zones(zones)[(zones != "") | (scans.zones == "")]

    def contents(self) -> dict[str, bytes]:
        """The index and its surveys, checked, by their paths in the site."""
        surveys = list(self)
        contents = {INDEX: encode_index(surveys)} if surveys else {}
        for survey in surveys:
            self._stored(survey)
            contents[_path(survey)] = self._files.read(_path(survey)) or b""
        return contents

    def add(
        self,
        tables: Sequence[tuple[str | Path, ScanTable | SparseScans, Unit | None]],
        *,
        calibrates: bool = False,
    ) -> list[Survey | None]:
        """Store (origin, scans, unit) each, all or none. None stands for one already stored.

        Give a file's origin as a `Path`. No password or key in an origin is stored.
        """
        with self._files.changing() as transaction:
            surveys = list(self)
            results: list[Survey | None] = []
            staged: dict[str, Counter[str]] = {}
            for origin, unsorted, stated in tables:
                scans = SparseScans.of(unsorted).sorted_by_time()
                shown, unit = redacted(str(origin)), stated or _implied_unit(scans)
                survey = _imported_survey(origin, scans, unit, calibrates)
                if twin := next(filter(survey.repeats, surveys), None):
                    labels = staged[twin.id] if twin.id in staged else self._labels(twin)
                    if calibrates != twin.calibrates or labels != _labels_of(scans):
                        raise self._conflict(twin, shown)
                    results.append(None)
                    continue
                check_storable(scans.times, set(scans.zones))
                if not unit and _unit_of(surveys) == "dB":
                    raise InputError(
                        f"{shown} states no unit, so it counts as dBm, but the site was surveyed "
                        "in relative dB; if it is from that receiver, add ?unit=dB to its name"
                    )
                _check_unit(unit, surveys)
                content = imported.encode_scans(scans, survey)
                transaction.write(_path(survey), content)
                surveys.append(replace(survey, checksum=_sha256(content)))
                results.append(surveys[-1])
                staged[survey.id] = _labels_of(scans)
            self.stage(surveys, transaction)
        return results

    def journal(
        self, origin: str, unit: Unit | None = None, *, calibrates: bool = False
    ) -> Journal:
        """A survey to append to. It joins the site with its first scan."""
        _check_unit(unit, list(self))
        survey = _new_survey("jsonl", origin, unit, calibrates)

        def create(content: bytes) -> None:
            with self._files.changing() as transaction:
                others = [each for each in self if each.id != survey.id]
                _check_unit(unit, others)
                transaction.write(_path(survey), content)
                self.stage([*others, survey], transaction)

        return Journal(self._files.writable() / _path(survey), survey, create)

    def remove(self, id: str) -> Survey:
        """Delete a survey and its file."""
        with self._files.changing() as transaction:
            survey = self[id]
            self.stage([each for each in self if each.id != survey.id], transaction)
            transaction.delete_survey(survey.file)
        return survey

    def relabel(self, old: str, new: str, only: str | None = None) -> None:
        """Give a zone's scans another name, or with "" leave them out. The files stay whole."""
        with self._files.changing() as transaction:
            self.stage(self.relabelled(old, new, only), transaction)

    def relabelled(self, old: str, new: str, only: str | None = None) -> list[Survey]:
        """The entries that `relabel` would store."""
        surveys = []
        for survey in self:
            for label in self._labels(survey) if only in (None, survey.id) else ():
                if canonical(survey.zone_of(label)) == canonical(old):
                    survey = survey.relabelled(label, new)
            surveys.append(survey)
        return surveys

    def restore(self, zone: str) -> int:
        """Use again the scans that a zone had when it was removed, and count them."""
        with self._files.changing() as transaction:
            surveys, removed = [], Counter[str]()
            for survey in self:
                for label, count in self._labels(survey).items():
                    if name := canonical(survey.removed_zone_of(label)):
                        removed[name] += count
                        survey = survey.restored(label) if name == canonical(zone) else survey
                surveys.append(survey)
            if canonical(zone) not in removed:
                raise InputError(f"no removed zone {zone!r}; {suggestion(zone, removed)}")
            self.stage(surveys, transaction)
        return removed[canonical(zone)]

    def recover(self) -> list[Survey]:
        """List the survey files that the index lacks, and return them. It may be lost."""
        with self._files.changing() as transaction:
            try:
                listed = list(self)
            except NewerFormatError:
                raise
            except SiteError:
                listed = []
                if damaged := self._files.read(INDEX):  # it may still show the zone edits
                    transaction.write(f"{INDEX}.damaged", damaged)
            found = []
            for file in sorted(self._survey_files() - {survey.file for survey in listed}):
                try:
                    found.append(self._entry_of(file))
                except (ValueError, msgspec.MsgspecError) as error:
                    where = self._files.where(f"{SURVEYS}/{file}")
                    log.warning("%s is damaged (%s), so it is left out", where, first_line(error))
            found.sort(key=lambda survey: survey.added)
            transaction.write(INDEX, encode_index(listed + found))
        return found

    def stage(self, surveys: list[Survey], transaction: Transaction) -> None:
        """Make these the site's entries when the transaction is committed."""
        if surveys != list(self):
            transaction.write(INDEX, encode_index(list(map(self._with_checksum, surveys))))

    def digest(self, surveys: Iterable[Survey] | None = None) -> str:
        """Changes whenever training would see other scans or labels; "" without surveys."""
        marks = [
            (survey.content or self._length(survey), survey.calibrates, survey.renamed)
            for survey in (self if surveys is None else surveys)
        ]
        return _sha256(msgspec.json.encode(marks))[:16] if marks else ""

    def _stored(self, survey: Survey) -> SparseScans:
        try:
            return _decoded(self._files.read(_path(survey)), survey)
        except (ValueError, msgspec.MsgspecError) as error:
            raise SiteError(
                f"{self._files.where(_path(survey))} is damaged ({first_line(error)}); restore it, "
                f"or run `gsmloc zones remove-survey {self._files.label} {survey.id}`"
            ) from None

    def _labels(self, survey: Survey) -> Counter[str]:
        return _labels_of(self._stored(survey))

    def _survey_files(self) -> set[str]:
        folder = self._files.root.joinpath(SURVEYS)
        names = (path.name for path in folder.iterdir()) if folder.is_dir() else ()
        return set(filter(SURVEY_FILE.fullmatch, names))

    def _entry_of(self, file: str) -> Survey:
        content, id = self._files.read(f"{SURVEYS}/{file}") or b"", Path(file).stem
        is_journal = file.endswith(".jsonl")
        entry = (journal.stored_entry if is_journal else imported.stored_entry)(content)
        if entry is None:
            digest = "" if is_journal else imported.content_digest(imported.decode_scans(content))
            # An imported file is named after the digest that it must have.
            entry = Survey(id, file, "recovered", _now(), content=digest and id + digest[len(id) :])
        entry = replace(entry, id=id, file=file)
        _decoded(content, entry)
        return entry if is_journal else replace(entry, checksum=_sha256(content))

    def _with_checksum(self, survey: Survey) -> Survey:
        """An entry of format 1 gains one, which covers its labels too and is quicker to check."""
        if survey.content and not survey.checksum:
            with suppress(ValueError):
                _decoded(content := self._files.read(_path(survey)), survey)
                return replace(survey, checksum=_sha256(content or b""))
        return survey

    def _length(self, survey: Survey) -> int:
        try:
            with self._files.root.joinpath(_path(survey)).open("rb") as file:
                return file.seek(0, os.SEEK_END)
        except (FileNotFoundError, KeyError):
            return 0

    def _conflict(self, twin: Survey, origin: str) -> InputError:
        return InputError(
            f"{origin} has the scans of survey {twin.id} ({twin.origin}) but other labels or "
            f"another use; first run `gsmloc zones remove-survey {self._files.label} {twin.id}`"
        )


def _decoded(content: bytes | None, survey: Survey) -> SparseScans:
    if content is None:
        raise ValueError("the file is missing")
    if survey.file.endswith(".jsonl"):
        return journal.read_journal(content)
    if survey.checksum and _sha256(content) != survey.checksum:
        raise ValueError("it fails its checksum")
    scans = imported.decode_scans(content)
    if not survey.checksum and imported.content_digest(scans) != survey.content:
        # The digest was taken before times were rounded to microseconds, not always the same way.
        if np.mean(np.round(scans.times * 1e6) % 1_000 > 0) <= 0.5:
            raise ValueError("its scans are not those that were imported")
        log.warning("survey %s cannot be checked for damage, as its times were rounded", survey.id)
    return scans


def _path(survey: Survey) -> str:
    return f"{SURVEYS}/{survey.file}"


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _labels_of(scans: SparseScans) -> Counter[str]:
    """How many scans have each label."""
    return Counter(filter(None, map(canonical, scans.zones)))


def _new_survey(
    suffix: str, origin: str, unit: Unit | None, calibrates: bool, content: str = ""
) -> Survey:
    id = content[:10] or os.urandom(5).hex()
    return Survey(id, f"{id}.{suffix}", tidy(redacted(origin)), _now(), unit, calibrates, content)


def _imported_survey(
    origin: str | Path, scans: SparseScans, unit: Unit | None, calibrates: bool
) -> Survey:
    name = origin.name if isinstance(origin, Path) else origin
    survey = _new_survey("parquet", name, unit, calibrates, imported.content_digest(scans))
    if isinstance(origin, Path):
        return replace(survey, source=imported.source_digest(origin, scans))
    return survey


def _implied_unit(scans: SparseScans) -> Unit | None:
    """Only a sweep names channels by frequency."""
    return "dB" if any(name.startswith("rf:") for name in scans.channels) else None


def _unit_of(surveys: list[Survey]) -> Unit | None:
    """Surveys that state no unit are in dBm."""
    return next((survey.unit for survey in surveys if survey.unit), "dBm" if surveys else None)


def _check_unit(unit: Unit | None, surveys: list[Survey]) -> None:
    if unit and (surveyed := _unit_of(surveys)) and unit != surveyed:
        message = unit_clash(unit, surveyed)
        if not any(survey.unit for survey in surveys):
            message += "; surveys that are from this receiver must be imported with ?unit=dB"
        raise InputError(message)
