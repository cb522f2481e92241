"""Saved logs: made-up ones of each dialect, and the forms that terminals give them."""

import json
import re
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from gsmloc_core import InputError
from modem.fakes import OK, Scripted, take

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text())
SCANS = {name: case["scans"] for name, case in EXPECTED.items() if "scans" in case}
ARDUINO = re.compile(r"^[\d:.]+ -> ?", re.MULTILINE)


def unstamped(name):
    return ARDUINO.sub("", (CASES / name).read_text())


@pytest.fixture
def read(tmp_path):
    def read(text, prefix="modem:"):
        (path := tmp_path / "session.log").write_text(text, encoding="utf-8")
        return take(f"{prefix}{path}", 100)

    return read


@pytest.mark.parametrize("name", SCANS)
def test_a_log_is_recognised_and_read(name):
    assert take(CASES / name, 100) == SCANS[name]


STAMPS = [
    "%H:%M:%S.{ms} -> ",
    "%H:%M:%S:{ms} -> ",
    "%H:%M:%S.{ms} > ",
    "%H:%M:%S.{ms} ",
    "%H:%M:%S,{ms}: ",
    "%H:%M:%S\t",
    "%I:%M:%S %p - ",
    "(%H:%M:%S.{ms}) ",
    "[%H:%M:%S.{ms}]",
    "[%H:%M:%S.{ms}]收←◆",
    "[%Y-%m-%d %H:%M:%S.{ms}] ",
    "[%Y-%m-%d_%H:%M:%S:{ms}]",
    "[%Y-%m-%d %H:%M:%S:{ms}_R:] ",
    "[%a %b %d %H:%M:%S.{ms} %Y] ",
    "[ %S.{ms}000 0.000{ms}] ",
    "%b %d %H:%M:%S ",
    "%a %H:%M:%S ",
    "%a %b %d %H:%M:%S UTC %Y: ",
    "%d.%m.%Y %H:%M:%S.{ms} [RX] - ",
    "%Y-%m-%dT%H:%M:%S.{ms}Z DEBUG modem << ",
    "%Y-%m-%dT%H:%M:%S+01:00 ",
    "%Y-%m-%d %H:%M:%S,",
    "%H:%M:%S | ",
    "17731%M%S0.{ms} ",
    "%M:%S.{ms} ",
    "I (%M%S{ms}) uart: ",
    "+%S{ms} ms  ",
]


@pytest.mark.parametrize("stamp", STAMPS)
def test_any_terminals_time_stamp_before_any_dialect(read, stamp):
    start = datetime(2026, 3, 31, 23, 59, 55)
    for name, scans in SCANS.items():
        lines = unstamped(name).splitlines()
        moments = (start + timedelta(seconds=0.437 * n) for n in range(len(lines)))
        stamps = (f"{moment:{stamp}}".format(ms=f"{moment:%f}"[:3]) for moment in moments)
        text = "".join(f"{each}{line}\n" for each, line in zip(stamps, lines, strict=True))
        assert read(text) == scans, name
    assert read(text, prefix="") == scans


def test_stamps_that_begin_after_a_boards_own_messages(read):
    for name, scans in SCANS.items():
        lines = enumerate(unstamped(name).splitlines())
        text = "".join(f"I ({437 * n}) uart: {line}\n" for n, line in lines)
        assert read("booting\nSIM OK\n" + "waiting\n" * 300 + text) == scans, name


@pytest.mark.parametrize("end", ["<CR><LF>\r\n", "<CR><LF>", "<CR>\n", "^M\n", "^M^M\n"])
def test_line_ends_that_a_terminal_made_visible(read, end):
    for name, scans in SCANS.items():
        assert read(end.join(unstamped(name).splitlines()) + end) == scans, name


def test_stamps_on_some_lines_and_before_wrapped_records(read):
    text = (
        "[10:00:00.100] Network survey started ...\nearfcn: 525 rxLev: -50 phyCellId\n"
        "[10:00:01.100] : 122 rsrp:\n10:00:02.100 -77 rsrq: -8\nNetwork survey ended\nOK\n"
    )
    assert read(text) == [{"lte:525:122": -77}]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: re.sub(r"(?m)^AT.*\n", "", text),
        lambda text: re.sub(r"(?m)^OK\n", "", text),
        lambda text: re.sub(r"(?m)^AT.*", lambda found: found[0].lower(), text),
        lambda text: re.sub(r"(?m)^AT", "AT+CSQ\n+CSQ: 17,99\n\nOK\nRING\nAT", text),
    ],
    ids=["no echo", "no OK", "typed in lower case", "other commands between"],
)
def test_replies_stay_apart(read, edit):
    for name, scans in SCANS.items():
        assert read(edit(unstamped(name)) * 2) == scans * 2, name


def test_each_further_list_of_neighbours_is_a_scan_of_its_own(read):
    serving = "AT^SMONI\n^SMONI: 2G,17,-67,234,15,1A2B,3C4D,37,37,2,5,G,NOCONN\nOK\n"
    neighbour = "AT^SMONP\n2G:\n62,35,{},234,15,4,2,28,28,1A2B,3C4E\nOK\n".format
    text = neighbour(-70) + serving + neighbour(-76) + neighbour(-90)
    assert read(text + serving + "AT^SMONP\nOK\n" + neighbour(-80)) == [
        {"gsm900:62": -70},
        {"gsm900:17": -67, "gsm900:62": -76},
        {"gsm900:62": -90},
        {"gsm900:17": -67},
        {"gsm900:62": -80},
    ]


def test_replies_without_channels_are_refused_with_the_command_to_use(read, caplog):
    mode_3 = unstamped("simcom_ceng_mode3.txt")
    with pytest.raises(InputError, match=r"send AT\+CENG=1,1"):
        read(mode_3)
    with pytest.raises(InputError, match=r"send AT!LTEINFO\?"):
        read(unstamped("sierra_lteinfo.txt").partition("AT!LTEINFO")[0])
    mode_1 = '+CENG: 0,"0003,30,00,262,01,1,0a0b,04,03,01,255"\nOK\n'
    assert read(mode_3 + mode_1) == [{"gsm900:3": -80}]
    assert "2 of its replies are left out" in caplog.text


def test_an_unknown_reply_is_said_to_be_so(read):
    with pytest.raises(InputError, match="not understood"):
        read("+CPSI: LTE6,Online,1,2\nOK\n")


@pytest.mark.parametrize(
    ("before", "cell", "end"),
    [
        ("AT#CSURVF=2\nOK\n", "10 tac: 12", ""),
        ("", "10 tac: 1F", ""),
        ("", "10 tac: 12", " (Carrier: 1"),
    ],
)
def test_the_xe310s_pci_in_hexadecimal(read, before, cell, end):
    record = f"earfcn: 6300 rxLev: -82 mcc: 234 mnc: 15 cellid: {cell} cellIdentity: 12"
    text = f"{before}Network survey started\n{record}\nNetwork survey ended{end}\nOK\n"
    assert read(text) == [{"lte:6300:16": -82}]


def test_a_stream_of_reports_may_be_longer_than_any_reply(read, monkeypatch):
    monkeypatch.setattr("gsmloc_modem.reply.MAX_REPLY", 500)
    assert len(read('+CENG: 0,"0003,30,00,262,01,1,0a0b,04,03,01,255"\n' * 20)) == 20


MAKERS = {"stamped_cnetscan": "SIMCOM", "stamped_csurv": "Telit", "nrf91": "Nordic"}


@pytest.mark.parametrize("name", sorted({*SCANS} - {"quectel_repeated_neighbours.txt"}))
def test_the_same_replies_from_a_port_with_the_dialect_detected(plug, name):
    script = {}
    for command, reply in re.findall(r"(?ms)^(AT.*?)\n(.*?)(?=^AT|\Z)", unstamped(name)):
        script.setdefault(command, []).append("\r\n" + reply.replace("\n", "\r\n"))
    if "AT+QENG?" in script:
        script["AT+QENG?"].insert(0, "\r\n+QENG: 0,0\r\n" + OK)
        script["AT+QENG=0,0"] = OK
    maker = next((MAKERS[start] for start in MAKERS if name.startswith(start)), name.split("_")[0])
    assert take(plug(Scripted(maker, script)).source, len(SCANS[name])) == SCANS[name]
