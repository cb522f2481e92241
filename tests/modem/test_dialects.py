"""Each trap of each reply format."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsmloc_core import InputError, Registry, open_scanner
from gsmloc_core.basics.channels import FULL_BAND
from gsmloc_modem.carriers import Carrier, ChannelNames
from gsmloc_modem.errors import GarbledReplyError
from gsmloc_modem.reply import Reply
from modem.fakes import survey

DIALECTS = {entry.name: dialect for entry, dialect in Registry().loadable("dialect")}
CELL = "arfcn: 61 bsic: 9 rxLev: -64 ber: 0.00 mcc: 208 mnc: 10 lac: 77 cellId: 901 cellStatus: "
FULL = CELL + "CELL_SUITABLE numArfcn: 2 arfcn: 61 99"
BA_LIST = " numChannels: 3 array: 5 6 700"
GPRS = " pbcch: 0 nom: 1 rac: 2 spgc: 0 pat: 6 nco: 0 t3168: 3 t3192: 0 drxmax: 4 ctrlAck: 1"
LTE = "earfcn: 300 rxLev: -60 mcc: 208 mnc: 10 cellId: 5 tac: 6 phyCellId: 41 rsrp: -88 rsrq: -9"


def parsed(dialect, text):
    reply = Reply()
    for line in text.replace("\r\n", "\n").split("\n"):
        reply.add(line)
    return ChannelNames().levels(DIALECTS[dialect]().parse(reply.lines))


@pytest.mark.parametrize(
    "record",
    [
        FULL,
        FULL + BA_LIST + GPRS + " mstxpwr: 5 rxaccmin: 0 croffset: 0 t3212: 10 CRH: 3",
        FULL + BA_LIST + BA_LIST,
        FULL.replace(" ", "  "),
        FULL.replace(": ", ":"),
        CELL + "CELL_SUITABLE numArfcn: 0 arfcn:",
        CELL + "CELL_SUITABLE numArfcn: 1 arfcn: 99",
        CELL + "CELL_OTHER",
        CELL.replace("208 mnc: 10", "FFF mnc: FF") + "CELL_OTHER numArfcn: 0 arfcn: ",
        FULL.replace("lac: 77 cellId: 901", "lac: 004D cellId: 0A85").replace("c: 9", "c: 11"),
        FULL.replace("0.00", "0.\xff\x00"),
        "arfcn: 61 rxLev: -64",
        "arfcn: 61 level: -64",
        "arfcn: 61 rxLev: 46",
    ],
)
@pytest.mark.parametrize("between", ["\r\n\r\n\r\n", "\r\n", ""])
def test_telit_record_and_the_one_after_it(record, between):
    text = survey(f"{record}{between}arfcn: 700 rxLev: -101")
    assert parsed("telit", text) == {"gsm900:61": -64, "dcs1800:700": -101}


def test_telit_record_wrapped_at_every_column():
    text = f"{FULL}\r\n\r\n\r\n{LTE}"
    for column in range(len(text)):
        wrapped = survey(f"{text[:column]}\r\n{text[column:]}".replace("\r\r\n\n", "\r\n"))
        assert parsed("telit", wrapped) == {"gsm900:61": -64, "lte:300:41": -88}, column


def test_telit_other_radios_are_not_taken_for_gsm():
    text = survey(
        "uarfcn: 612 rxLev: -70 mcc: 208 mnc: 01 scr code: 2960 rscp: -78 ecio: -7.0",
        "nr_arfcn: 620 nr_band: 78 nr_scs: 30 nr_mcc: 208 nr_mnc: 0" + LTE,
        "earfcn: 300 rxLev: -60 phyCellId: 42 cellStatus: CELL_LOW_LEVEL rsrp: -119 rsrq: -20",
        "earfcn: 525 rxLev: -60 mcc: 208 mnc: 0",
        "\xffarfcn: 100 rxLev: -50 phyCellId: 7 rsrp: -80",
    )
    assert parsed("telit", text) == {"lte:300:41": -88, "lte:300:42": -119}


@pytest.mark.parametrize(
    "record",
    ["arfcn: 6\xff rxLev: -64", "arfcn: 61 rxLev: -10\xff", "arfcn: 61 rxLev: -640", "arfcn: 61"],
)
def test_a_damaged_number_is_dropped_not_guessed(record):
    assert parsed("telit", survey(record, "arfcn: 3 rxLev: -80")) == {"gsm900:3": -80}


def test_telit_ignores_what_surrounds_the_survey():
    text = survey("arfcn: 3 rxLev: -80").replace(" ...", "\x85").replace("ended", "ended (BCCh: 0)")
    stale = "arfcn: 9 rxLev: -50\r\nNetwork survey ended\r\n"
    assert parsed("telit", stale + text + "arfcn: 8 rxLev: -50") == {"gsm900:3": -80}


@pytest.mark.parametrize("dialect", ["telit", "telit-numeric"])
@pytest.mark.parametrize("missing", ["started", "ended"])
def test_part_of_a_survey_is_refused(dialect, missing):
    with pytest.raises(GarbledReplyError):
        parsed(dialect, survey("arfcn: 3 rxLev: -80", "3,-80").replace(missing, ""))


@pytest.mark.parametrize(
    ("record", "levels"),
    [
        ("61,9,-64,0.00,208,10,77,901,0,2,61 99,3,5 6 700", {"gsm900:61": -64}),
        ("61,9,-64,0.00,FFF,FF,0,0,CELL_OTHER,0", {"gsm900:61": -64}),
        ("61,9,-64,0.00,208,10,77,901,0,1,61,\r\n1,20", {"gsm900:61": -64}),
        ("61,-\r\n64", {"gsm900:61": -64}),
        ("61,46", {"gsm900:61": -64}),
        ("100,-61,208,10,1234567,55,17,0,-97,-12,20", {"lte:100:17": -97}),
        ("612,-70,208,01,296,1234,55,0,-78,-7.0", {}),
        ("100,-95,D0,1,2A,1F40,ABC1234,0.00,0.00", {}),
    ],
)
def test_telit_numeric_rows(record, levels):
    assert parsed("telit-numeric", survey(record, "3,-80")) == levels | {"gsm900:3": -80}


def test_telit_numeric_rows_without_blank_lines():
    text = survey("61,9,-64,0.00,208,10,77,901,0,0\r\n3,-80")
    assert parsed("telit-numeric", text) == {"gsm900:61": -64, "gsm900:3": -80}


QENG_GSM = '+QENG: "neighbourcell","GSM",'


@pytest.mark.parametrize(
    ("dialect", "text", "levels"),
    [
        (
            "simcom",
            'Operator:"A,Arfcn:5",MCC:262,MNC:02,Rxlev:31,Cellid:1A2B,Arfcn:730,Lac:10,Bsic:1F',
            {"dcs1800:730": -79},
        ),
        ("simcom", 'Operator:"\xc3\xa9",MCC:0,Rxlev:20,Cellid:1,Arfcn:1600', {"pcs1900:576": -90}),
        (
            "simcom-ceng",
            '+CENG: 1,1\n+CENG: 0,"0600,30,00,000,00,1,0a0b,04,03,01,255"\n'
            '+CENG: 1,"1625,20,2,0a0c,000,00,01"',
            {"pcs1900:600": -80, "pcs1900:601": -90},
        ),
        (
            "simcom-ceng",
            '+CENG:1,"0040,25,00,,,0000"\n+CENG:2,"0041,09,127,ffff,000,00,0"\n'
            '+CENG:3,"0000,00,00,ffff,,,0000"\n+CENG:4,"65535,20,00,ffff,,,0"\n'
            '+CENG:5,"0042,1312,8a02,262,01,58"',
            {"gsm900:40": -85, "gsm900:41": -101},
        ),
        ("simcom-ceng", '+CENG: 1,"1600,29,-91,-60,-11,9"', {"lte:1600:29": -91}),
        ("quectel", QENG_GSM + "262,01,1,2,3,20,-71,1,1,0,0", {"gsm900:20": -71}),
        ("quectel", QENG_GSM + "262,01,1,2,3,20,39,1,1,0,0", {"gsm900:20": -71}),
        ("quectel", QENG_GSM + "262,01,1,2,3,20,-,-,-,-,-", {}),
        ("quectel", QENG_GSM + "20,3,14,50,255,30,40,-1920,0", {}),
        ("quectel", QENG_GSM + "20,3,-1920,0", {}),
        ("quectel", '+QENG: "servingcell","SEARCH"', {}),
        (
            "quectel",
            '+QENG: "servingcell","NOCONN","LTE","FDD",262,01,1A,77,1300,3,5,5,BF,-93,-9,-61,9,3\n'
            '+QENG: "neighbourcell intra","LTE",1300,78,-13,-99,-70,0\n'
            '+QENG: "neighbourcell inter","LTE",100,5,-104,-15,-75,0\n'
            '+QENG: "neighbourcell inter","LTE",6400,-,-,-,-,-',
            {"lte:1300:77": -93, "lte:1300:78": -99, "lte:100:5": -104},
        ),
        (
            "ublox",
            "MCC:222, MNC: 10, LAC:1, CI:ffff, BSIC:3f, Arfcn:00870, RXLEV:040\n"
            "MCC:222, MNC: 10, LAC:1, RAC:2, CI:3, DLF: 612, ULF: 9, SC:4, RSCP LEV:30",
            {"dcs1800:870": -70},
        ),
        (
            "cinterion",
            "^SMONC: 262,01,00A1,00B2,30,0,41,3,3,000,000,0000,0000,00,0,0,-,-",
            {"gsm900:0": -69},
        ),
        (
            "ublox",
            "MCC:1, DLF:100, PCI:5, RSRP LEV:0\nDLF:100, PCI:6, RSRP LEV:99",
            {"lte:100:5": -141},
        ),
        ("quectel", '+QENG: "neighbourcell","LTE",1650,12,-95,-11,20', {"lte:1650:12": -95}),
        ("quectel", '+QENG: "neighbourcell","LTE",234,15,-20,12,1650,1,-95,-11,-70,0,1,2,3,4', {}),
        (
            "quectel",
            '+QENG: "servingcell","NOCONN"\n+QENG: "LTE","FDD",001,01,1A,9,1650,3,5,5,1B,-91,-10\n'
            '+QENG: "NR5G-NSA",001,01,747,-71,13,-11,627264,78,12,1',
            {"lte:1650:9": -91, "nr:627264:747": -71},
        ),
        (
            "quectel",
            '+QENG: "servingcell","NOCONN","GSM",310,01,1,2,3,94,0,-60\n'
            + QENG_GSM
            + "310,01,1,2,3,600,-71,1,1,0,0",
            {"gsm900:94": -60, "pcs1900:600": -71},
        ),
        ("quectel-2g", '+QENG: 0,3740,0,17,"1A",-95,-11,-85,12,8,"5F4E",0,23,0', {}),
        ("quectel-nb", '+QENG: 0,3740,,17,"1A",-95,-11,-85,12,8', {"lte:3740:17": -95}),
        ("simcom-cpsi", "+CPSI: GSM,Online,001-01,0x1,2,600 PCS 1900,-71,0", {"pcs1900:600": -71}),
        (
            "simcom-cpsi",
            "+CPSI: LTE CAT-M1,Online,1-1,0,1,8,B,6300,3,3,-9,-99",
            {"lte:6300:8": -99},
        ),
        ("simcom-cpsi", "+CPSI: LTE,Online,1-1,0,1,8,B,6300,3,3,255,255,255,0", {}),
        ("simcom-cpsi", "+CPSI: NR5G_NSA,64,NR5G_BAND78,627264,-965,-120", {"nr:627264:64": -96.5}),
        ("nordic", '%NCELLMEAS: 0,"1","2","3",9,100,5,-3,1,9,100,6,255,1,0', {"lte:100:5": -143}),
        (
            "nordic",
            '%NCELLMEAS: 0,"1","2","3",9,9,100,5,50,1,9,1,1,100,6,40,1,0,'
            '"4","2","3",65535,0,200,7,30,1,9,0,0',
            {"lte:100:5": -91, "lte:100:6": -101, "lte:200:7": -111},
        ),
        ("nordic", '%NCELLMEAS: 0,"1","2","3",9,9,100,5,50,1,9,1,0', {"lte:100:5": -91}),
        (
            "cinterion-smoni",
            "3G:\n612,29,-70,-80,1,2,3\n4G:\n100,-9,-88.5,1,5,-60",
            {"lte:100:5": -88.5},
        ),
        ("sierra", "WCDMA: EARFCN PCI RSRP\n612 29 -80\nIntraFreq: PCI RSRP\n5 -80.5", {}),
        ("cinterion", "^SMONC: 262,01,00A100B2,30,20,41,3,3,262,01,1,2,3,21,30,1,1", {}),
    ],
)
def test_decoded_cells(dialect, text, levels):
    assert parsed(dialect, text) == levels


@pytest.mark.parametrize(
    ("mcc", "band"),
    [
        ("208", "dcs1800"),
        ("310", "pcs1900"),
        ("732", "pcs1900"),
        ("724", "dcs1800"),
        ("FFF", "dcs1800"),
    ],
)
def test_the_country_tells_dcs_from_pcs(mcc, band):
    assert ChannelNames().levels([Carrier(600, -70, mcc)]) == {f"{band}:600": -70}


def test_a_channel_keeps_its_name_when_no_cell_is_decoded():
    names = ChannelNames()
    names.levels([Carrier(600, -70, "310")])
    assert names.levels([Carrier(600, -90), Carrier(600, -80)]) == {"pcs1900:600": -80}


def test_a_stated_band_outranks_the_country_but_not_the_user():
    names, stated = ChannelNames(), [Carrier(600, -70, "748", pcs=False)]
    names.levels([Carrier(130, -70, "748")])
    assert names.levels(stated) == {"dcs1800:600": -70}
    assert ChannelNames(pcs=True).levels(stated) == {"pcs1900:600": -70}


@pytest.mark.parametrize(
    "rest", ['2,"1","2","3",9,100,5,50,1,9', '0,"1","2","3",9,100,5,50,1,9,100,6']
)
def test_part_of_an_nrf91s_measurement_is_refused(rest):
    with pytest.raises(GarbledReplyError):
        parsed("nordic", f"%NCELLMEAS: {rest}")


def test_a_saved_log_in_utf_16_with_a_title_and_a_broken_survey(tmp_path, caplog):
    broken = survey("arfcn: 4 rxLev: -70").partition("Network survey ended")[0] + "ERROR\r\n"
    path = tmp_path / "putty.log"
    path.write_bytes(f"My log\r\n{broken}{survey('arfcn: 3 rxLev: -80')}".encode("utf-16"))
    with open_scanner(path) as scanner:
        assert not scanner.live
        assert [scan.levels for scan in scanner] == [{"gsm900:3": -80}]
    assert "cut short" in caplog.text


@pytest.mark.parametrize(
    ("sent", "saved"),
    [("\r\n", "  \n"), ("\r\n", "\r"), (" ", "\xa0"), ("\r\n", "\x1b[0m\n\x1b[1;32m")],
    ids=["padded", "CR only", "hard spaces", "colours"],
)
def test_a_log_copied_from_a_terminal_or_a_web_page(tmp_path, sent, saved):
    text = survey(LTE.replace("phyCellId", "phyCell\r\nId"), FULL).replace(sent, saved)
    (path := tmp_path / "log.txt").write_bytes(text.encode())
    with open_scanner(path) as scanner:
        assert [scan.levels for scan in scanner] == [{"lte:300:41": -88, "gsm900:61": -64}]


@pytest.mark.parametrize("text", ["", "time,zone\n1,a\n", "Network survey started\n3,-80\n"])
def test_a_file_without_a_scan_is_refused(tmp_path, text):
    (path := tmp_path / "log").write_text(text)
    with pytest.raises(InputError, match="no complete scan"), open_scanner(f"modem:{path}") as file:
        list(file)


WORDS = [
    *["arfcn: ", "earfcn: ", "rxLev: ", "rsrp: ", "phyCellId: ", "bsic: ", "mcc: ", "Arfcn:"],
    *["RXLEV:", '+CENG: 1,"', QENG_GSM, "^SMONC: ", ",", '"', " ", "\n", "-", ".", "\xff", "\xb2"],
    *["+CPSI: ", "LTE,", "GSM,", "^SMONI: ", "2G", "4G:", "Serving:", "+QENG: ", "%NCELLMEAS: 0,"],
    *["0", "61", "-64", "600", "9" * 5000],
]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(WORDS), max_size=40).map("".join))
def test_any_text_gives_only_plausible_levels(text):
    for dialect in DIALECTS:
        levels = {}
        with suppress(GarbledReplyError):
            levels = parsed(dialect, survey(text))
        for channel, level in levels.items():
            assert channel in FULL_BAND or channel.startswith(("lte:", "pcs1900:", "gsm850:"))
            assert -160 < level < -10
