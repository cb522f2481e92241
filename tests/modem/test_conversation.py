"""The AT layer and the session, over pyserial."""

import errno
import os
import re
import sys
import time
from itertools import islice, pairwise

import pytest
import serial

from gsmloc_core import (
    InputError,
    PluginError,
    Registry,
    ScannerError,
    ScannerTimeoutError,
    hookimpl,
    open_scanner,
)
from gsmloc_modem import at, session
from gsmloc_modem.dialect import Carrier, Dialect, fields, integers
from gsmloc_modem.emulator.faults import SURVIVABLE
from gsmloc_modem.emulator.firmware import Firmware
from modem.fakes import (
    ERROR,
    OK,
    Babbler,
    Scripted,
    framed,
    full_band,
    survey,
    take,
    telit,
    wait_until,
)

ONE = survey("arfcn: 3 rxLev: -80")
HEARD = [{"gsm900:3": -80}]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")


def surveying(*replies, **script):
    return Scripted("Telit", {"AT#CSURV": list(replies)} | script)


@pytest.mark.parametrize(("dialect", "wire"), [("telit", "pty"), ("telit-numeric", "socket")])
def test_every_level_arrives_exactly_with_all_faults_on(plug, caplog, dialect, wire):
    emulator = plug(telit("all"), wire)
    assert take(emulator.source, 12, dialect=dialect) == [full_band(n) for n in range(12)]
    assert emulator.unpluggings == 1
    assert emulator.firmware.surveys == 16  # one broken off twice, one empty, one unplugged
    assert "the survey was aborted" in caplog.text
    assert "reconnected" in caplog.text
    assert "reports only" not in caplog.text


@pytest.mark.parametrize("fault", sorted({*SURVIVABLE} - {"unplug"}))
def test_each_fault_changes_what_the_emulator_sends(fault):
    def sent(firmware):
        return list(firmware.receive(b"AT#CSURV\r" * 13))

    assert sent(telit(fault)) != sent(telit())


def test_channel_ranges_make_one_scan(plug):
    [levels] = take(plug(telit()).source, 1, channels="1-3, 512")
    assert levels == {
        **{name: full_band(0)[name] for name in ("gsm900:1", "gsm900:2", "gsm900:3")},
        "dcs1800:512": full_band(1)["dcs1800:512"],
    }


@pytest.mark.parametrize("dialect", ["telit", "telit-numeric"])
def test_lte_cells_pass_through_the_emulator(plug, dialect):
    levels = {"lte:1300:7": -95, "lte:1300:8": -120, "gsm900:3": -80}
    emulator = plug(Firmware(lambda: levels | {"wifi:aa:bb": -40}))
    assert take(emulator.source, 1, dialect=dialect) == [levels]


@pytest.mark.parametrize("channels", ["5-1", "1-2000", "a", "1-2;AT+CFUN=0", "-4"])
def test_bad_channel_ranges(channels):
    with pytest.raises(InputError, match="channels=1-124"):
        open_scanner("modem:usb", channels=channels)


def test_settings_are_as_found_afterwards_even_across_an_unplugging(plug):
    emulator = plug(firmware := Firmware(lambda: {"pcs1900:600": -70, "dcs1800:600": -50}))
    firmware.settings |= {"#CSURVF": 2, "#CSURVNLF": 1, "+CMEE": 2}
    found = dict(firmware.settings)
    with open_scanner(emulator.source, bands="850+1900", dialect="telit-numeric") as scanner:
        scans = iter(scanner)
        assert next(scans).levels == {"pcs1900:600": -70}
        assert firmware.settings == {"#BND": 3, "#CSURVF": 0, "#CSURVNLF": 0, "+CMEE": 1}
        emulator.unplug()
        assert [scan.levels for scan in islice(scans, 3)] == [{"pcs1900:600": -70}] * 3
    assert emulator.unpluggings == 1
    assert firmware.settings == found


def test_bands_are_put_back_after_ctrl_c_in_a_survey(plug, monkeypatch):
    emulator = plug(firmware := telit(period=0.5))
    add = at.Reply.add

    def interrupt(reply, line):
        if "started" in line:
            raise KeyboardInterrupt
        add(reply, line)

    monkeypatch.setattr(at.Reply, "add", interrupt)
    with pytest.raises(KeyboardInterrupt):
        take(emulator.source, 1, bands="850+1800")
    assert firmware.settings["#BND"] == 0


def test_the_user_is_told_what_could_not_be_put_back(plug, caplog):
    emulator = plug(telit(), outage=60)
    with open_scanner(emulator.source, bands="850+1800", reconnect=0.3) as scanner:
        emulator.unplug()
        with pytest.raises(ScannerError, match=r"not back within 0\.3 s"):
            list(scanner)
    assert "send it AT#BND=0" in caplog.text


def test_other_radios_bands_are_kept(plug):
    script = {"AT#BND?": framed("#BND: 0,4,80") + OK, "AT#BND=3,4,80": OK, "AT#BND=0,4,80": OK}
    take(plug(modem := surveying(ONE, **script)).source, 1, bands="850+1900")
    assert [c for c in modem.heard if "BND=" in c] == ["AT#BND=3,4,80", "AT#BND=0,4,80"]


def test_nothing_is_set_that_cannot_be_read_back(plug):
    assert take(plug(modem := surveying(ONE)).source, 1) == HEARD
    assert not [command for command in modem.heard if "=" in command or "&" in command]


def test_simcom_falls_back_on_engineering_mode_and_leaves_it_off(plug):
    cells = framed("+CENG: 1,1", '+CENG: 0,"0003,30,00,262,01,1,0a0b,04,03,01,255"') + OK
    script = {"AT+CENG?": [framed("+CENG: 0,0") + OK, cells], "AT+CENG=1,1": OK, "AT+CENG=0,0": OK}
    assert take(plug(modem := Scripted("SIMCOM_Ltd", script)).source, 1) == HEARD
    assert modem.heard[-3:] == ["AT+CENG=1,1", "AT+CENG?", "AT+CENG=0,0"]


def test_the_stored_band_names_the_upper_channels(plug):
    modem = surveying(survey("arfcn: 600 rxLev: -80"), **{"AT#BND?": framed("#BND: 3") + OK})
    assert take(plug(modem).source, 1) == [{"pcs1900:600": -80}]


def test_a_modem_on_the_wrong_bands_is_explained(plug):
    emulator = plug(Firmware(lambda: {"gsm850:130": -70}))
    with pytest.raises(ScannerError, match=r"hears nothing.*900\+1800.*bands=850\+1900"):
        take(emulator.source, 1)


def test_a_dead_spot_does_not_end_a_walk(plug, caplog):
    dead = [survey(), framed("+CME ERROR: 30"), framed("+CME ERROR: 657")] * 3
    assert take(plug(surveying(ONE, *dead, ONE)).source, 2) == HEARD * 2
    assert caplog.text.count("still listening") == 1


def test_few_cells_are_pointed_out_once(plug, caplog):
    take(plug(surveying(ONE)).source, 3)
    assert caplog.text.count("reports only 1 of") == 1


def test_telit_rests_between_surveys_by_default(plug, monkeypatch):
    emulator = plug(surveying(ONE))
    monkeypatch.setattr(time, "sleep", (naps := []).append)
    take(f"modem:{emulator.wire.address}", 2)
    assert 1 < max(naps) <= 2


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("+CME ERROR: 10", r"\(no SIM\).*insert a working SIM"),
        ("+CME ERROR: SIM PIN required", r"\(SIM PIN required\).*no PIN"),
        ("+CME ERROR: 3", "operation not allowed"),
        ("+CME ERROR: 4711", "error 4711"),
        ("ERROR", r"refused AT\+COPS=5 \(ERROR\).*this model has the command"),
    ],
)
def test_errors_in_words(plug, reply, message):
    with pytest.raises(ScannerError, match=message):
        take(plug(Scripted("u-blox", {"AT+COPS=5": framed(reply)})).source, 1)


@pytest.mark.parametrize(
    "bad",
    [
        "\r\nNetwork survey started\r\narfcn: 9 rxLev: -50\r\n\r\n\r\narfcn: 8 rxLev: -5ERROR\r\n",
        "\r\nNetwork survey started\r\narfcn: 9 rxLev: -50\r\n" + OK,
        (OK, 0.3, survey("arfcn: 9 rxLev: -50")),
        "\r\nNetwork survey started\r\narfcn: 9 rxLev: -50\r\n",
    ],
    ids=["error inside a record", "no end", "stale OK", "no final code"],
)
def test_a_bad_survey_is_repeated_and_none_of_it_is_used(plug, bad):
    assert take(plug(surveying(bad, ONE)).source, 1, timeout=1) == HEARD


def test_a_late_ok_is_not_the_next_commands_reply(plug):
    cell = "MCC:262, Arfcn:{}, RXLEV:30".format
    replies = [(framed(cell(3)) + OK, 0.3, framed(cell(9)) + OK), framed(cell(3)) + OK]
    assert take(plug(Scripted("u-blox", {"AT+COPS=5": replies})).source, 2) == HEARD * 2


def test_only_a_whole_line_is_a_final_code(plug):
    lines = ['Operator:"OK",MCC:262,Rxlev:30,Arfcn:3', 'Operator:"ERROR",MCC:262,Rxlev:9,Arfcn:4']
    modem = Scripted("SIMCOM", {"AT+CNETSCAN": framed(*lines, "\xfe\x00OK")}, echo=False)
    assert take(plug(modem).source, 1) == [{"gsm900:3": -80, "gsm900:4": -101}]


def test_a_reply_that_arrives_in_single_bytes(plug):
    drip = tuple(part for character in ONE for part in (character, 0.012))
    assert take(plug(surveying(drip)).source, 1) == HEARD


def test_a_slow_search_is_waited_for(plug, impatient):
    reply = (1.5, framed("MCC:262, MNC:1, Arfcn:3, RXLEV:30") + OK)
    assert take(plug(modem := Scripted("u-blox", {"AT+COPS=5": reply})).source, 1) == HEARD
    assert modem.heard.count("AT+COPS=5") == 1


def test_an_abandoned_survey_is_waited_out_while_it_flows(plug, impatient):
    old = (*("arfcn: 9 rxLev: -50\r\n\r\n\r\n", 0.1) * 15, "Network survey ended\r\n" + OK)
    assert take(plug(surveying(ONE, AT=[old, OK])).source, 1) == HEARD


def test_a_modem_that_must_first_find_the_baud_rate(plug, impatient):
    assert take(plug(surveying(ONE, AT=["\xf8\x80", "", OK])).source, 1) == HEARD


def test_a_modem_left_with_numeric_result_codes(plug, impatient, monkeypatch):
    monkeypatch.setattr(at, "WAKE", 10)
    modem = surveying(ONE, AT=["0\r"] * 3 + [OK], ATQ0V1=OK)
    assert take(plug(modem).source, 1) == HEARD


def test_a_silent_port_is_a_clear_error(plug, monkeypatch):
    """With the real deadlines, on a clock that runs a hundred times too fast."""
    emulator, monotonic = plug(telit("silent")), time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: 100 * monotonic())
    with pytest.raises(ScannerTimeoutError, match=r"did not answer AT; check the modem's power"):
        take(emulator.source, 1)
    assert at.WAKE + 3 * at.RETRY < 30


@pytest.mark.parametrize(
    "text", ["$GPGGA,,,,,,0,,,,,,,,*66\r\n", "\xaa" * 4000, ERROR, "RING\r\nx\r\n"]
)
def test_a_port_that_talks_but_is_no_modem(plug, impatient, text):
    modem = Scripted("", {"AT": ERROR}) if text == ERROR else Babbler(text + "\r\n")
    with pytest.raises(ScannerTimeoutError, match="no answer to AT; check the option baud"):
        take(plug(modem).source, 1)


def test_an_endless_reply_is_cut_off(plug):
    flood = ("x" * 60_000 + "\r\n",) * 72
    assert take(plug(surveying(flood, ONE)).source, 1) == HEARD


def test_a_modem_that_falls_silent_is_noticed_by_its_missing_echo(plug, impatient):
    emulator = plug(firmware := telit())
    with open_scanner(emulator.source, reconnect=0) as scanner:
        next(scans := iter(scanner))
        firmware.faults = {"silent"}
        with pytest.raises(ScannerTimeoutError, match="AT#CSURV in 1 s"):
            next(scans)


def test_reconnection_backs_off(plug, monkeypatch):
    emulator = plug(telit(), outage=60)
    with open_scanner(emulator.source) as scanner:
        emulator.unplug()
        naps, monotonic = [], time.monotonic
        monkeypatch.setattr(time, "sleep", lambda seconds: seconds and naps.append(seconds))
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(naps))
        with pytest.raises(ScannerError, match="not back within 120 s"):
            list(scanner)
    naps = [nap for nap in naps if nap != 0.3]  # pyserial's own, on closing a socket
    assert all(later == 2 * earlier for earlier, later in pairwise(naps[:6]))
    assert max(naps) == session.LONGEST_BACK_OFF


def test_another_modem_on_the_same_port_is_not_taken_for_the_first(plug):
    emulator = plug(telit())
    with open_scanner(emulator.source, bands="850+1800", reconnect=2) as scanner:
        emulator.firmware = other = Scripted("Telit")
        emulator.unplug()
        wait_until(lambda: emulator.unpluggings)
        with pytest.raises(ScannerError, match="has replaced Telit GE864-QUAD"):
            list(scanner)
    assert not [command for command in other.heard if "BND" in command]


def test_start_up_messages_are_no_part_of_the_name(plug):
    names = [framed("+PACSP0", "Telit") + OK, framed("Telit") + OK]
    emulator = plug(surveying(ONE, **{"AT+CGMI": names}))
    with open_scanner(emulator.source, reconnect=10) as scanner:
        emulator.unplug()
        assert [scan.levels for scan in islice(scanner, 3)] == HEARD * 3
    assert emulator.unpluggings == 1


def test_a_sim_that_is_still_starting_does_not_cost_the_better_dialect(plug):
    replies = [framed("+CME ERROR: 14")] * 3 + [framed("MCC:262,Rxlev:30,Arfcn:3") + OK]
    assert take(plug(Scripted("SIMCOM", {"AT+CNETSCAN": replies})).source, 1) == HEARD


@posix
def test_a_port_in_use(plug):
    source = plug(telit()).source
    with open_scanner(source), pytest.raises(ScannerError, match=r"in use.*ModemManager"):
        take(source, 1)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (serial.SerialException(errno.EBUSY, "busy"), "ID_MM_DEVICE_IGNORE"),
        (serial.SerialException(errno.EACCES, "denied"), "dialout"),
        (serial.SerialException("could not open port 'COM9': PermissionError(13)"), "in use"),
        (serial.SerialException("could not open port 'COM9': FileNotFoundError(2)"), "not exist"),
    ],
)
def test_a_refusal_by_the_system_is_explained(monkeypatch, error, message):
    def refuse(*arguments, **options):
        raise error

    monkeypatch.setattr(serial, "serial_for_url", refuse)
    with pytest.raises(ScannerError, match=message):
        take("modem:COM9", 1)


@posix
def test_targets_that_are_no_port(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for target, message in [
        (tmp_path / "absent", "does not exist"),
        (tmp_path, "cannot be opened as a serial port"),
        (tmp_path / "pipe", "cannot be opened as a serial port"),
        ("nonsense://x", "check its name"),
    ]:
        with pytest.raises((ScannerError, InputError), match=message):
            take(f"modem:{target}", 1)


def test_an_unknown_maker_can_be_given_a_dialect(plug):
    source = plug(
        Scripted("Acme", {"AT^SMONC": framed("^SMONC: 262,1,1,1,1,3,30,1,1") + OK})
    ).source
    with pytest.raises(ScannerError, match=r"no dialect is known for Acme.*cinterion"):
        take(source, 1)
    with pytest.raises(InputError, match="did you mean 'cinterion'"):
        take(source, 1, dialect="cinteron")
    with pytest.raises(InputError, match="drop the option channels"):
        take(source, 1, dialect="cinterion", channels="1-5")
    assert take(source, 1, dialect="Cinterion") == HEARD


def test_the_dialect_in_the_manual_works(plug, request):
    page = (request.config.rootpath / "docs" / "modem.md").read_text(encoding="utf-8")
    plugin = type(sys)("gsmloc_acme")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1], vars(plugin))
    modem = Scripted("ACME Corp", {"AT+CELLS": framed("+CELLS: 3,-80", "+CELLS: -,-") + OK})
    assert take(plug(modem).source, 1, registry=Registry({"acme": plugin})) == HEARD


def test_a_plugin_can_refine_a_built_in_dialect_but_must_subclass(plug):
    class Refined(Dialect):
        makers, commands = ("telit",), ("AT#MINE",)

        def parse(self, lines):
            return [Carrier(*found) for line in lines if (found := integers(fields(line), 0, 1))]

    class Plugin:
        dialect = Refined

        @hookimpl
        def register_dialects(self, register):
            register("mine", self.dialect)

    source = plug(surveying(survey("arfcn: 9 rxLev: -50"), **{"AT#MINE": "3,-80" + OK})).source
    assert take(source, 1, registry=Registry({"mine": Plugin()})) == HEARD
    Plugin.dialect = dict
    with pytest.raises(PluginError, match="not a subclass of Dialect"):
        take(source, 1, registry=Registry({"mine": Plugin()}))
