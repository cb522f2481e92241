import subprocess
import sys

import pytest

from gsmloc_core import GsmlocError, InputError, ScanTable, Site, write_table
from gsmloc_core.testing.sinks import ScanSinkContract
from gsmloc_server.sinks.sender import Sender
from launching import until
from server.harness import START, TOKEN, free_port, scans

WITHOUT_THE_EXTRA = """
import runpy, sys
sys.modules.update(dict.fromkeys(["starlette", "uvicorn", "paho", "prometheus_client"]))
runpy.run_module("gsmloc_core", run_name="__main__")
"""


def without_the_extra(*arguments):
    command = [sys.executable, "-c", WITHOUT_THE_EXTRA, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


class TestSender(ScanSinkContract):
    @pytest.fixture(autouse=True)
    def url(self, server):
        self.name = f"{server.url}?device=contract&site=home"


def test_the_client_needs_no_extra_and_sends_no_labels(serve, home, tmp_path):
    served = serve(home, token=TOKEN)
    table = ScanTable.concat([scans("hall", 2500, "ann"), scans("kitchen", 5, "bob")])
    write_table(table.sorted_by_time(), tmp_path / "walk.csv")
    result = without_the_extra("scan", tmp_path / "walk.csv", "--send", served.url)
    assert result.returncode == 0, result.stderr
    devices = served.get("/api/sites/home/devices").json()
    assert [(each["device"], each["zone"], each["time"]) for each in devices] == [
        ("ann", "hall", START + 2499),
        ("bob", "kitchen", START + 4),
    ]
    assert served.metric("gsmloc_scans_total") == 2505
    assert len(list(Site.open(home).surveys)) == 1


def test_without_the_extra_serve_says_what_to_install(original):
    assert "serve" in without_the_extra("--help").stdout
    result = without_the_extra("serve", original)
    assert result.returncode
    assert 'pip install ".[serve]"' in result.stderr
    assert "Traceback" not in result.stderr


def test_a_restart_of_the_server_loses_no_scan(serve, original, caplog):
    first = serve(original)
    with Sender(f"{first.url}?device=pi") as sender:
        sender.write(scans("hall", 10))
        until(lambda: first.metric("gsmloc_scans_total") == 10)
        first.kill()
        for scan in scans("kitchen", 40, start=START + 10):
            sender.write(scan.as_table())
        until(lambda: "keeping the scans" in caplog.text)
        second = serve(original, port=first.port)
    assert second.metric("gsmloc_scans_total") == 40
    pi = second.get("/api/sites/home/devices/pi").json()
    assert (pi["zone"], pi["time"]) == ("kitchen", START + 49)


def test_a_server_that_never_answers_is_an_error_without_the_token(caplog):
    url = f"http://127.0.0.1:{free_port()}/t/{TOKEN}?patience=0.3"
    with pytest.raises(GsmlocError, match="3 scans were not sent") as error, Sender(url) as sender:
        sender.write(scans("hall", 3))
    assert TOKEN not in str(error.value) + caplog.text


@pytest.mark.parametrize(
    ("query", "unit", "cause"),
    [("?site=office", None, "no site 'office'"), ("", "dB", "relative dB")],
)
def test_a_refusal_is_not_retried(server, query, unit, cause):
    with pytest.raises(GsmlocError, match=cause), Sender(server.url + query, unit=unit) as sender:
        sender.write(scans("hall", 3))


@pytest.mark.parametrize(
    "url",
    [
        "localhost:8003/t/SECRET",
        "ftp://localhost:21/t/SECRET",
        "http://localhost:port/t/SECRET",
        "http://localhost/t/SECRET/ws",
        "http://localhost?SECRET",
        "http://localhost/t/SECRET?patience=-1",
    ],
)
def test_a_wrong_url_is_refused_without_repeating_it(url):
    with pytest.raises(InputError) as error:
        Sender(url)
    assert "SECRET" not in str(error.value)
