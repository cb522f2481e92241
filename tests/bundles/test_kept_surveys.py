"""Surveys in format 2 of the index. If this fails, mend the reader, never the files."""

import shutil
from pathlib import Path

from gsmloc_core import Scan, ScanTable, Site

KEPT = Path(__file__).parent / "kept" / "surveys-format2"
START = 1_768_046_400

MADE_UP = {
    "columns": [Scan({"a": -70.5, "b": -80}, START, "pi", "hall"), Scan({}, START + 1, "pi")],
    "lists": [
        Scan({f"ble:{n}-{k}": -60 - k for k in range(20)}, START + n, "", "den") for n in range(60)
    ],
    "journal": [Scan({"a": -71}, None, "pi", "hall"), Scan({"c": -72.25}, START, "", "loft")],
}
"""As they were added. Then loft was renamed attic, and that was removed."""


def test_they_read_whole(tmp_path):
    surveys = Site.open(shutil.copytree(KEPT, tmp_path / "site")).surveys
    assert len(surveys.read(surveys["journal"])) == 1
    surveys.restore("attic")
    surveys.relabel("attic", "loft")
    assert {each.origin: list(surveys.read(each).dense()) for each in surveys} == MADE_UP
    assert [(each.unit, each.calibrates) for each in surveys] == [("dB", False)] * 2 + [
        ("dB", True)
    ]


def test_their_digests_still_find_a_repeat(tmp_path):
    surveys = Site.open(shutil.copytree(KEPT, tmp_path / "site")).surveys
    again = [(name, ScanTable.from_scans(MADE_UP[name]), "dB") for name in ("columns", "lists")]
    assert surveys.add(again) == [None, None]
