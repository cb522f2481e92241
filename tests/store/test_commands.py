import csv
import re
from datetime import UTC, datetime

import polars as pl
import pytest

from gsmloc_core import Site
from gsmloc_server.store import Store, Visit, commands, digest, history

T = 1_800_000_000
VISITS = [
    Visit("Pi", "hall", T, T + 10.25),
    Visit("=1+1", 'a, "b"', T + 5, T + 6),
    Visit("Pi", None, T + 10.25, T + 70),
]


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = Site.create("home")
    with Store(keep=float("inf")) as store:
        store.site(site.name, site.path).record(VISITS)
    return "home"


def test_a_tokens_life(gsmloc, url, store, tmp_path, monkeypatch):
    folder = Site.create(tmp_path / "North").path
    places = "--site", folder, "--site", "south"
    secret = gsmloc("token", "add", "Carts", "--role", "send", *places, "--store", url).out
    assert re.fullmatch(r"[0-9a-f]{32}\n", secret)
    (token,) = store.tokens.all()
    assert token.digest == digest(secret.strip())
    assert [token.covers(name) for name in ("north", "South", "east")] == [True, True, False]

    monkeypatch.setenv("GSMLOC_STORE", url)
    again = gsmloc("token", "add", "carts", "--role", "admin", check=False)
    assert "there is a token 'carts'" in again.error
    assert gsmloc("token", "list").out.split()[4:8] == ["Carts", "send", "North,", "south"]
    assert "did you mean 'Carts'" in gsmloc("token", "revoke", "cart", check=False).error
    gsmloc("token", "revoke", "CARTS")
    assert store.tokens.all() == []


def test_the_file_holds_no_secret(gsmloc, default_file):
    secret = gsmloc("token", "add", "screen", "--role", "read").out.strip()
    stored = b"".join(file.read_bytes() for file in default_file.parent.iterdir())
    assert b"screen" in stored
    assert secret.encode() not in stored


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["token", "add", "x", "--role", "boss"], "'send', 'read', 'survey', 'admin'"),
        (["token", "add", " ", "--role", "read"], "1 to 128"),
        (["token", "add", "x", "--role", "read", "--site", ""], "1 to 128"),
        (["token", "list", "--store", "sqlite:///typo.db"], "there is no store at"),
        (["history", "hom"], "did you mean 'home'"),
        (["history", "home", "--from", "noon"], "'noon' is not a time"),
        (["history", "home", "--from", T, "--to", T - 1, "-o", "x.csv"], "ends before"),
        (["history", "home", "-o", "x.xlsx"], ".csv or .parquet"),
        (["history", "home", "-o", "no/x.csv"], "no/x.csv: no such file"),
    ],
)
def test_mistakes_get_one_line_and_leave_no_file(gsmloc, site, tmp_path, arguments, cause):
    assert cause in gsmloc(*arguments, check=False).error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "state"]


def test_history_on_the_terminal(gsmloc, site, monkeypatch):
    out = gsmloc("history", site, "--device", "pi", "--from", "2027-01-15T08:00:11Z").out
    device, zone, day, clock, *_, seconds = out.splitlines()[1].split()
    assert (device, zone, seconds, len(out.splitlines())) == ("Pi", "(unknown)", "59.8", 2)
    assert datetime.fromisoformat(f"{day} {clock}").timestamp() == T + 10
    assert "No such visits" in gsmloc("history", site, "--to", T).err
    monkeypatch.setattr(commands, "SHOWN", 2)
    assert "the latest 2 visits" in gsmloc("history", site).err


def test_history_as_csv(gsmloc, site, tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MAX_VISITS", 2)
    for _ in range(2):
        assert gsmloc("history", site, "--output", "visits.csv").err == "Wrote 3 visits.\n"
    text = (tmp_path / "visits.csv").read_text()
    at = "2027-01-15T08:{}Z".format
    assert list(csv.reader(text.splitlines())) == [
        ["device", "zone", "start", "end", "seconds"],
        ["Pi", "hall", at("00:00.000000"), at("00:10.250000"), "10.250000"],
        ["'=1+1", 'a, "b"', at("00:05.000000"), at("00:06.000000"), "1.000000"],
        ["Pi", "", at("00:10.250000"), at("01:10.000000"), "59.750000"],
    ]
    assert gsmloc("history", site, "--output", "-").out == text


def test_history_as_parquet(gsmloc, site):
    gsmloc("history", site, "--to", T, "--output", "visits.parquet")
    assert pl.read_parquet("visits.parquet").shape == (0, 5)
    gsmloc("history", site, "--output", "visits.parquet")
    assert pl.read_parquet("visits.parquet").rows() == [
        (device, zone, *(datetime.fromtimestamp(t, UTC) for t in (start, end)), end - start)
        for device, zone, start, end in VISITS
    ]


@pytest.mark.parametrize("name", ["survey.csv", "survey.parquet", "notes.parquet"])
def test_no_other_file_is_replaced(gsmloc, site, tmp_path, name):
    table = pl.DataFrame({"device": ["pi"], "zone": ["hall"], "rx:a": [-70]})
    (table.write_parquet if name == "survey.parquet" else table.write_csv)(name)
    before = (tmp_path / name).read_bytes()
    assert "name a new file" in gsmloc("history", site, "--output", name, check=False).error
    assert (tmp_path / name).read_bytes() == before
