"""The MQTT scanners, on logs."""

import hashlib
import sys

import pytest

from gather.reports import KEY, START, UUID, espresense, network_survey, openmqtt, write_log
from gsmloc_core import InputError, PluginError, open_scanner, testing

PSEUDONYM = "irk-" + hashlib.sha256(KEY.encode()).hexdigest()[:8]
ADDRESS = "42:00:00:00:00:AB"


@pytest.fixture
def log(tmp_path):
    return lambda *messages: write_log(tmp_path / "mqtt.log", messages)


def read(source):
    with open_scanner(source) as scanner:
        return [scan for block in scanner.blocks() for scan in block]


def heard(source):
    return [(scan.device, dict(scan.levels)) for scan in read(source)]


@pytest.fixture
def street(log):
    return log(
        (0, espresense(f"irk:{KEY}", "hall", -60, irk=KEY, mac="420000000002")),
        (0.1, espresense("tile:020000000009", "hall", -90, mac="020000000009")),
        (0.2, espresense("apple:findmy", "hall", -40, mac="420000000003")),
        (0.3, espresense("node:den", "hall", -30)),
        (0.4, espresense(f"irk:{KEY}", "Den", -70.5, mac="420000000002")),
    )


@pytest.mark.parametrize(
    ("devices", "name"),
    [
        (f"irk:{KEY}", PSEUDONYM),
        (f"IRK:{KEY.upper()}", PSEUDONYM),
        (KEY, PSEUDONYM),
        (PSEUDONYM, PSEUDONYM),
        (f"Ann=irk:{KEY}", "Ann"),
        (f"Ann={PSEUDONYM}", "Ann"),
        ("42-00-00-00-00-02", "42-00-00-00-00-02"),
    ],
)
def test_only_the_device_asked_for_is_read(street, devices, name):
    assert heard(f"{street}?devices={devices}") == [(name, {"rx:hall": -60, "rx:den": -70.5})]


def test_with_no_device_named_those_heard_are_listed(gsmloc, street, tmp_path):
    result = gsmloc("scan", f"espresense:{street}", "--output", tmp_path / "a.csv", check=False)
    _, *rows, advice = result.err.splitlines()
    assert [row.split()[:4] for row in rows] == [
        [PSEUDONYM, "2", "2", "-60"],
        ["tile:020000000009", "1", "1", "-90"],
        ["apple:findmy", "1", "1", "-40"],
    ]
    assert "share this id" in rows[2]
    assert f"?devices={PSEUDONYM}" in advice
    assert result.status
    assert not (tmp_path / "a.csv").exists()


@pytest.mark.parametrize(
    "source",
    [
        "espresense:{log}",
        "espresense:{log}?devices=irk:{key}",
        "espresense:{log}?devices=irk:{key}0",
        "espresense:{log}?devices=irk:{key}=Ann",
        "espresense:{log}?devices=a=irk:{key},b=irk:{key}",
        "espresense:{log}?devices=a&irk:{key}",
        "espresense:{log}?devices=a&{key}",
        "espresense:{log}?window=irk:{key}",
        "espresense:{log}?devices={key}&listen=never",
        "espresense:{log}x?devices=irk:{key}",
        "espresense:{log}&devices=irk:{key}",
        "{log}&devices=irk:{key}",
        "espresence:{log}?devices=irk:{key}",
        "openmqtt:{log}?devices=irk:{key}",
        "espresense:me:{key}@host",
        "espresense:http://me:{key}@127.0.0.1",
        "espresense:mqtt://me:a?{key}@127.0.0.1",
        "espresense:mqtt://me:1/{key}@127.0.0.1",
    ],
)
def test_a_secret_is_never_shown(gsmloc, street, source):
    result = gsmloc("scan", source.format(log=street, key=KEY), check=False)
    assert result.err
    assert KEY[4:20] not in result.out + result.err


def test_a_device_that_is_not_heard_is_named(gsmloc, street):
    assert "no report of tag;" in gsmloc("scan", f"{street}?devices=tag", check=False).error
    assert "no report of tag;" in gsmloc("scan", f"{street}?devices=tag,{PSEUDONYM}").err
    assert "many devices share" in gsmloc("scan", f"{street}?devices=apple:findmy").err


def test_what_is_no_level_is_skipped(log):
    path = log(
        (0, ("espresense/rooms/hall/telemetry", '{"rssi":-61}')),
        (0, ("espresense/rooms/hall", '{"id":"tag","rssi":-61}')),
        (0, ("espresense/devices/tag/hall/rssi", "-61")),
        (0, ("espresense/devices/tag/a", '{"id":"tag"}')),
        (0, ("espresense/devices/tag/b", '{"rssi":-6')),
        (0, ("camera/picture", "\x00\x01\n\x02")),
        *[(0, espresense("tag", "c", rssi)) for rssi in (0, 127, -127, -32768, None, "x", True)],
        (0, espresense("tag", "living room", -61)),
    )
    assert heard(f"espresense:{path}?devices=tag") == [("tag", {"rx:living room": -61})]


def test_an_offline_node_is_masked_until_it_is_back(log):
    def round_at(time, *nodes):
        return [(time, espresense("tag", node, -60)) for node in nodes]

    path = log(
        *round_at(0, "hall", "den"),
        (4, ("espresense/rooms/den/status", "offline")),
        *round_at(5, "hall"),
        (9, ("espresense/rooms/den/status", "online")),
        *round_at(10, "hall"),
    )
    scans = read(f"{path}?devices=tag")
    assert [(len(scan.levels), scan.offline) for scan in scans] == [
        (2, set()),
        (1, {"rx:den"}),
        (1, set()),
    ]


def test_an_offline_node_is_named_once(gsmloc, log):
    states = [("den", "offline"), ("hall", "online"), ("den", "online"), ("den", "offline")]
    path = log(
        *[(0, (f"espresense/rooms/{node}/status", state)) for node, state in states],
        (1, espresense("tag", "hall", -60)),
    )
    said = gsmloc("scan", f"{path}?devices=tag").err
    assert (said.count("rx:den is offline"), said.count("offline")) == (1, 1)


def test_a_log_without_times_is_refused_with_how_to_record(tmp_path):
    (path := tmp_path / "v.log").write_text(" ".join(espresense("tag", "hall", -60)))
    with pytest.raises(InputError, match="without a time; record with mosquitto_sub -F"):
        read(f"{path}?devices=tag")


def test_an_empty_log_is_called_empty(gsmloc, log):
    assert "is empty" in gsmloc("scan", f"{log()}?devices=tag", check=False).error
    assert "no espresense report" in gsmloc("scan", f"espresense:{log()}", check=False).error


def test_iso_times_are_read(tmp_path):
    line = " ".join(["2026-02-02T03:40:00+0100", *espresense("tag", "hall", -60)])
    (path := tmp_path / "i.log").write_text(line)
    assert [scan.time for scan in read(f"{path}?devices=tag")] == [START]


def test_a_beacon_is_followed_across_addresses(log):
    beacon = {"uuid": UUID.replace("-", ""), "major": 1, "minor": 2}
    path = log(
        (0, ("home/attic/LWT", "Offline")),
        (0, openmqtt(ADDRESS, "hall", -60, **beacon)),
        (0, openmqtt("42:00:00:00:00:02", "den", -70, **beacon)),
        (0, openmqtt("42:00:00:00:00:03", "porch", -80, **beacon | {"minor": 3})),
    )
    (scan,) = read(f"{path}?devices=me=iBeacon:{UUID}-1-2")
    assert (dict(scan.levels), scan.offline) == ({"rx:hall": -60, "rx:den": -70}, {"rx:attic"})
    assert heard(f"{path}?devices=me=4200000000ab") == [("me", {"rx:hall": -60})]


def test_each_radio_of_a_phone_is_read_at_the_phones_time(log):
    records = [
        ("80211_beacon", {"bssid": "02:00:00:00:00:AA", "signalStrength": -58.5}),
        ("bluetooth", {"sourceAddress": ADDRESS, "signalStrength": -80}),
        ("bluetooth", {"sourceAddress": "C2:00:00:00:00:AB", "signalStrength": -81}),
        ("gsm", {"arfcn": 557, "signalStrength": -73}),
        ("umts", {"uarfcn": 10700, "psc": 0, "rscp": -95, "signalStrength": -70}),
        ("lte", {"earfcn": 5230, "pci": 234, "rsrp": -107, "signalStrength": -88.5}),
        ("lte", {"pci": 7, "rsrp": -99}),
        ("nr", {"narfcn": 632628, "pci": 1, "ssRsrp": -101}),
        ("lte", {"phone": "other", "earfcn": 1, "pci": 1, "rsrp": -90}),
    ]
    path = log(*[(60, network_survey(radio, START, **data)) for radio, data in records])
    (scan,) = read(f"{path}?devices=phone&pcs")
    assert scan.time == START
    assert dict(scan.levels) == {
        "wifi:02:00:00:00:00:aa": -58.5,
        "ble:c2:00:00:00:00:ab": -81,
        "pcs1900:557": -73,
        "umts:10700:0": -95,
        "lte:5230:234": -107,
        "nr:632628:1": -101,
    }


def test_real_captures(shared, tmp_path):
    samples = shared / "samples" / "receivers"

    def stamped(name):
        lines = (samples / name).read_text().splitlines(keepends=True)
        (tmp_path / name).write_text("".join(f"{START} {line}" for line in lines))
        return tmp_path / name

    assert heard(f"{stamped('espresense.txt')}?devices=a=iBeacon:{UUID}-3838-4949") == [
        ("a", {"rx:office": pytest.approx(-81.1)})
    ]
    assert heard(f"{stamped('openmqttgateway.txt')}?devices=a=iBeacon:{UUID}-0-0") == [
        ("a", {"rx:openmqttgateway": -78})
    ]
    assert heard(f"{samples / 'network-survey.txt'}?devices=phone&pcs") == [
        ("phone", {"wifi:02:00:00:00:00:01": -58.5, "pcs1900:557": -73, "lte:5230:234": -107})
    ]


def test_only_a_broker_needs_the_extra(street, monkeypatch):
    monkeypatch.setitem(sys.modules, "paho", None)
    assert read(f"{street}?devices={PSEUDONYM}")
    with pytest.raises(PluginError, match=r'pip install "\.\[mqtt\]"'):
        open_scanner("espresense:mqtt://127.0.0.1")


class TestContract(testing.ScannerContract):
    @pytest.fixture(autouse=True, params=["espresense", "openmqtt", "networksurvey"])
    def source(self, request, log):
        def each_kind(time):
            yield espresense(ADDRESS, "hall", -60 - time)
            yield openmqtt(ADDRESS, "hall", -60 - time)
            yield network_survey("gsm", START + time, ADDRESS, arfcn=17, signalStrength=-60 - time)

        path = log(*[(time, message) for time in range(0, 30, 5) for message in each_kind(time)])
        self.name = f"{request.param}:{path}?devices={ADDRESS}"
