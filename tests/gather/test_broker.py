"""The MQTT scanners, against mosquitto."""

import logging
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from random import Random

import pytest

from gather.reports import KEY, espresense, network_survey, openmqtt
from gsmloc_core import GsmlocError, open_scanner, testing
from launching import until
from server.harness import Broker


@contextmanager
def repeating(broker, messages):
    """Keep publishing what `messages()` gives."""
    client, done = broker.subscriber().client, threading.Event()

    def publish():
        while not done.wait(0.02):
            for message in messages():
                client.publish(*message)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def send(broker, *messages, retain=False):
    client = broker.subscriber().client
    for message in messages:
        client.publish(*message, qos=1, retain=retain).wait_for_publish(60)


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


class TestContract(testing.ScannerContract):
    @pytest.fixture(autouse=True, params=["espresense", "openmqtt", "networksurvey"])
    def source(self, request, broker):
        self.name = f"{request.param}:{broker.url}?devices=tag&window=0.05"
        with repeating(
            broker,
            lambda: [
                espresense("tag", "hall", -60),
                openmqtt("tag", "hall", -60),
                network_survey("gsm", time.time(), "tag", arfcn=17, signalStrength=-60),
            ],
        ):
            yield


def test_scans_go_on_after_the_broker_restarts(broker, caplog):
    caplog.set_level(logging.INFO, "gsmloc")
    with open_scanner(f"espresense:{broker.url}?devices=tag&window=0.1") as scanner:
        scans = iter(scanner)
        send(broker, espresense("neighbour", "hall", -50), espresense("tag", "hall", -60))
        assert next(scans).levels == {"rx:hall": -60}
        broker.stop()
        until(lambda: "retrying" in caplog.text)
        broker.start()
        with repeating(broker, lambda: [espresense("tag", "den", -70)]):
            assert next(scans).levels == {"rx:den": -70}
    assert [record.levelname for record in caplog.records] == ["WARNING", "INFO"]


def test_a_kept_will_counts_and_a_kept_report_does_not(broker):
    kept = ("espresense/rooms/den/status", "offline"), espresense("tag", "attic", -40)
    send(broker, *kept, retain=True)
    with open_scanner(f"espresense:{broker.url}?devices=tag&window=0.1") as scanner:
        send(broker, espresense("tag", "hall", -60))
        scan = next(iter(scanner))
    assert (scan.levels, scan.offline) == ({"rx:hall": -60}, {"rx:den"})


def test_the_path_is_the_prefix(broker):
    topic, payload = openmqtt("tag", "hall", -60)
    with open_scanner(f"openmqtt:{broker.url}/a/b?devices=tag&window=0.1") as scanner:
        send(broker, (topic, payload), ("a/b/den/BTtoMQTT/tag", payload))
        assert next(iter(scanner)).levels == {"rx:den": -60}


def test_what_is_heard_is_listed(gsmloc, broker):
    source = f"espresense:{broker.url}?listen=1"
    assert "no espresense report came from" in gsmloc("scan", source, check=False).err
    with repeating(broker, lambda: [espresense(f"irk:{KEY}", "hall", -60)]):
        listed = gsmloc("scan", source, check=False).err
    assert "-60 dBm on rx:hall" in listed
    assert "?devices=irk-" in listed
    assert KEY not in listed


def test_a_log_by_mosquitto_sub_is_read(broker, tmp_path):
    record = [program("mosquitto_sub"), "-L", f"{broker.url}/espresense/#", "-F", "%U %t %p"]
    with repeating(broker, lambda: [espresense("tag", "hall", -60)]):
        (tmp_path / "log").write_bytes(subprocess.check_output([*record, "-C", "1"]))
    with open_scanner(f"{tmp_path / 'log'}?devices=tag") as scanner:
        (scan,) = scanner
    assert (scan.levels, scan.time) == ({"rx:hall": -60}, pytest.approx(time.time(), abs=600))


def test_a_broker_that_is_down_is_one_line(gsmloc, broker):
    broker.stop()
    result = gsmloc("scan", f"espresense:{broker.url}?devices=tag", check=False)
    assert f"cannot reach the MQTT broker {broker.url}" in result.error


def test_tls_and_passwords(gsmloc, tmp_path, monkeypatch):
    key, certificate, passwords = (tmp_path / name for name in ("key", "certificate", "passwords"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *request.split(), *names], check=True)
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", passwords, "me", "p@ss/w?"], check=True
    )
    settings = f"user root\ncertfile {certificate}\nkeyfile {key}\npassword_file {passwords}"
    broker = Broker(tmp_path, settings)
    right = f"espresense:mqtts://me:p%40ss%2Fw%3F@127.0.0.1:{broker.port}?devices=tag"
    try:
        with pytest.raises(GsmlocError, match="certificate verify failed"), open_scanner(right):
            pass
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with open_scanner(right) as scanner:
            assert scanner.target == f"mqtts://127.0.0.1:{broker.port}"
        refusal = gsmloc("scan", right.replace("p%40ss", "hunter2"), check=False).error
        assert "not authorized" in refusal
        assert "hunter2" not in refusal
    finally:
        broker.stop()


def test_from_a_survey_to_a_tracked_room_no_secret_is_stored(gsmloc, broker, tmp_path):
    source = f"espresense:mqtt://me:hunter2@127.0.0.1:{broker.port}?devices=irk:{KEY}&window=0.03"
    site, random, shown = tmp_path / "home", Random(0), []

    def run(room, *arguments):
        def reports():
            for node in ("den", "hall"):
                level = random.gauss(-50 if node == room else -80, 2)
                yield espresense(f"irk:{KEY}", node, level, irk=KEY)
                yield espresense("neighbour", "porch", -40, mac="")

        with repeating(broker, reports):
            shown.append(gsmloc(*arguments, site, source, "--count", 25))

    gsmloc("init", site)
    for room in ("den", "hall"):
        run(room, "survey", "--zone", room)
    gsmloc("train", site, "--classifier", "lda")
    run("hall", "track")
    assert shown[-1].out.count(",hall,") > 20
    stored = [path.read_text("latin-1") for path in site.rglob("*") if path.is_file()]
    everything = "".join([*stored, *(result.out + result.err for result in shown)])
    assert "rx:hall" in everything
    assert not [word for word in (KEY, "hunter2", "neighbour", "porch") if word in everything]
