"""Every dialect live, against the emulator, and what a user is told when one gives no scan."""

from itertools import cycle

import pytest

from gsmloc_core import InputError, Registry, ScannerError
from gsmloc_modem.emulator.firmware import firmware_for
from gsmloc_modem.emulator.models import MODELS
from modem.fakes import OK, Scripted, framed, survey, take

GSM = {"gsm900:17": -60, "dcs1800:640": -75}
LTE = {"lte:1300:101": -70, "lte:6300:55": -99}
HEARD = {
    "simcom": GSM,
    "simcom-ceng": GSM,
    "simcom-cpsi": {"gsm900:17": -60},
    "quectel": GSM | LTE,
    "quectel-2g": GSM,
    "quectel-nb": {"lte:1300:101": -70},
    "ublox": GSM | LTE,
    "cinterion": GSM,
    "cinterion-smoni": GSM | LTE,
    "nordic": LTE,
    "sierra": LTE,
}


def lowered(levels, by):
    return {name: level - by for name, level in levels.items()}


def modem(dialect, *scans, faults=()):
    return firmware_for(dialect, cycle(scans).__next__, faults, 0)


def test_the_emulator_speaks_every_dialect():
    assert {*Registry().names("dialect")} == {"telit", "telit-numeric", *MODELS} >= {*HEARD}


@pytest.mark.parametrize("dialect", MODELS)
def test_detected_read_through_faults_and_logged(plug, tmp_path, dialect):
    air = [lowered(GSM | LTE, n) for n in range(12)]
    emulator = plug(firmware := modem(dialect, *air, faults=["all"]))
    expected = [lowered(HEARD[dialect], n) for n in range(12)]
    assert take(emulator.source, 12, log=str(tmp_path / "modem.log")) == expected
    assert (emulator.unpluggings, firmware.modes) == (1, MODELS[dialect].settings)
    assert take(f"modem:{tmp_path / 'modem.log'}", 99) == expected


@pytest.mark.parametrize("dialect", ["quectel", "simcom-cpsi"])
def test_5g(plug, dialect):
    assert take(plug(modem(dialect, {"nr:640320:712": -87})).source, 1) == [{"nr:640320:712": -87}]


@pytest.mark.parametrize("dialect", MODELS)
def test_a_modem_that_says_it_hears_nothing(plug, dialect):
    with pytest.raises(ScannerError, match="hears nothing; check the antenna"):
        take(plug(modem(dialect, {})).source, 1)


@pytest.mark.parametrize(
    ("maker", "command", "reply"),
    [
        ("u-blox", "AT+COPS=5", framed("MCC:234, MNC:15, NEW:1, LEVEL:47") + OK),
        ("Telit", "AT#CSURV", survey("uarfcn: 612 rxLev: -70 mcc: 208 mnc: 01 scr code: 29")),
        ("Quectel", 'AT+QENG="servingcell"', framed('+QENG: "servingcell","NOCONN","6G",1') + OK),
        ("SIMCOM", "AT+CPSI?", framed("+CPSI: WCDMA,Online,234-15,0x1,2,WCDMA IMT 2000") + OK),
    ],
)
def test_a_reply_that_is_not_understood_is_not_blamed_on_the_antenna(plug, maker, command, reply):
    with pytest.raises(ScannerError, match=r"not understood.*log=modem\.log") as caught:
        take(plug(Scripted(maker, {command: reply})).source, 1)
    assert command in str(caught.value)
    assert "antenna" not in str(caught.value)


def test_a_spell_on_3g_does_not_end_a_walk(plug, caplog):
    cell = framed("MCC:262, Arfcn:3, RXLEV:30") + OK
    replies = [cell, *[framed("MCC:262, DLF: 612, SC:4, RSCP LEV:30") + OK] * 7, cell]
    assert len(take(plug(Scripted("u-blox", {"AT+COPS=5": replies})).source, 2)) == 2
    assert caplog.text.count("not understood") == 1


def test_an_empty_reply_makes_way_for_the_next_dialect(plug):
    script = {"AT+CNETSCAN": OK, "AT+CPSI?": framed("+CPSI: GSM,Online,234-15,0,1,3,-80,0") + OK}
    assert take(plug(Scripted("SIMCOM", script)).source, 1) == [{"gsm900:3": -80}]


def test_a_modem_stuck_in_ceng_mode_3(plug):
    reply = framed("+CENG: 3,1", '+CENG: 0,"234,15,1a2b,3c4d,21,44"') + OK
    with pytest.raises(ScannerError, match=r"send AT\+CENG=1,1"):
        take(plug(Scripted("SIMCOM", {"AT+CENG?": reply})).source, 1)


def test_neighbours_that_fail_once_cost_the_whole_scan(plug):
    neighbour = framed("2G:", "62,35,-76,234,15") + OK
    script = {
        "AT^SMONI": framed("^SMONI: 2G,17,-67,234,15") + OK,
        "AT^SMONP": [neighbour, framed("ERROR"), neighbour],
    }
    scans = take(plug(Scripted("Cinterion", script)).source, 2)
    assert scans == [{"gsm900:17": -67, "gsm900:62": -76}] * 2


def test_an_nrf91_with_its_radio_off(plug):
    with pytest.raises(ScannerError, match=r"AT\+CFUN=1"):
        take(plug(Scripted("Nordic", {"AT+CFUN?": framed("+CFUN: 0") + OK})).source, 1)


def test_a_log_never_replaces_a_file(plug, tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="give log a new path"):
        take(plug(modem("ublox", GSM)).source, 1, log=str(path))
    assert path.read_text() == "mine"
