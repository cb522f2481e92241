"""Real captures, against values read off their text. RxLev n is n - 110 dBm."""

import pytest

from gsmloc_core import open_scanner
from modem.fakes import OK, Scripted, take


def band(name, levels):
    return {f"{name}:{arfcn}": level for arfcn, level in levels.items()}


def rxlev(name, *scans):
    return [band(name, {arfcn: n - 110 for arfcn, n in scan.items()}) for scan in scans]


SIM900 = {668: 13, 672: 19, 678: 14, 664: 10, 673: 10, 663: 1, 727: 6}
CAPTURES = {
    "telit_fn990_csurv_lte_wrapped.txt": [
        {"lte:525:122": -77, "lte:3375:254": -111, "lte:3375:253": -126, "lte:1725:252": -92}
    ],
    "telit_gm862_csurvc_MANUAL_EXAMPLE.txt": [{"gsm900:48": -52, "gsm900:14": -102}],
    "simcom_cnetscan_sim800l.txt": [{"pcs1900:685": -57}],
    "simcom_ceng_sim800l.txt": rxlev(
        "pcs1900",
        {666: 21, 664: 16, 678: 14, 668: 13, 672: 13, 677: 8, 674: 6},
        {666: 21, 664: 16, 672: 14, 668: 13, 678: 13, 677: 9, 674: 8},
        {666: 19, 664: 15, 672: 14, 668: 13, 678: 13, 677: 9, 674: 8},
        {666: 19, 672: 15, 664: 15, 668: 13, 678: 13, 677: 8, 674: 7},
    ),
    "simcom_ceng_sim808.txt": rxlev(
        "gsm850",
        {154: 28, 128: 15, 180: 12, 233: 26, 237: 23, 150: 21, 234: 21},
        {154: 28, 128: 16, 180: 11, 237: 23, 150: 22, 234: 21, 238: 18},
        {154: 28, 179: 16, 180: 11, 233: 26, 237: 23, 150: 22, 234: 21},
        {154: 27, 179: 15, 180: 11, 233: 25, 150: 24, 237: 22, 234: 21},
    ),
    "simcom_ceng_sim900.txt": rxlev(
        "pcs1900", SIM900 | {673: 9}, SIM900, SIM900, SIM900 | {664: 11}
    ),
    "quectel_qeng_gsm.txt": [
        band("gsm900", {82: -52, 33: -83, 16: -92})
        | band("dcs1800", {614: -87, 616: -90, 622: -93})
    ],
    "ublox_cops5.txt": [{"pcs1900:594": -93, "pcs1900:596": -98}],
    "cinterion_smonc.txt": [
        band("gsm900", {1022: -72, 113: -85, 1017: -87, 1020: -91})
        | band("dcs1800", {658: -76, 643: -82, 630: -86})
    ],
}


@pytest.mark.parametrize("name", CAPTURES)
def test_capture_as_a_file(shared, name):
    with open_scanner(shared / "samples" / name) as scanner:
        assert [scan.levels for scan in scanner] == CAPTURES[name]


@pytest.mark.parametrize(
    ("name", "maker", "commands"),
    [
        ("telit_fn990_csurv_lte_wrapped.txt", "Telit Cinterion", ["AT#CSURV"]),
        ("telit_gm862_csurvc_MANUAL_EXAMPLE.txt", "Telit", ["AT#CSURVC"]),
        ("simcom_cnetscan_sim800l.txt", "SIMCOM_Ltd", ["AT+CNETSCAN"]),
        ("simcom_ceng_sim800l.txt", "SIMCOM_Ltd", ["AT+CENG?"]),
        ("simcom_ceng_sim808.txt", "SIMCOM_Ltd", ["AT+CENG?"]),
        ("simcom_ceng_sim900.txt", "SIMCOM_Ltd", ["AT+CENG?"]),
        ("quectel_qeng_gsm.txt", "Quectel", ['AT+QENG="servingcell"', 'AT+QENG="neighbourcell"']),
        ("ublox_cops5.txt", "u-blox", ["AT+COPS=5"]),
        ("cinterion_smonc.txt", "SIEMENS", ["AT^SMONC"]),
    ],
)
def test_capture_from_a_port_with_the_dialect_detected(shared, plug, name, maker, commands):
    text = (shared / "samples" / name).read_text()
    replies = text.split("\n\n")[:1] if "ceng" in name else text.split("\nOK\n")
    script = {c: r.replace("\n", "\r\n") + OK for c, r in zip(commands, replies, strict=False)}
    assert take(plug(Scripted(maker, script)).source, 1) == CAPTURES[name][:1]
