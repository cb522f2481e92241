import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsmloc_core import GsmlocError, ScanTable, Site, write_table
from gsmloc_core.basics.names import canonical
from gsmloc_core.testing.sinks import EstimateSinkContract
from gsmloc_server.sinks.mqtt import MqttSink
from gsmloc_server.sinks.sensors import slug
from launching import until
from server.harness import MARKUP, START, Broker, free_port, gsmloc, scans

STATUS = "gsmloc/home/status"
STATE = "gsmloc/home/phone/state"
CONFIG = "homeassistant/sensor/gsmloc_home_phone/config"


@pytest.fixture
def in_the_hall(original):
    return Site.open(original).engine().track(scans("hall", 3))


class TestMqttSink(EstimateSinkContract):
    @pytest.fixture(autouse=True)
    def url(self, broker):
        self.name = f"{broker.url}?away-after=5&discovery=ha"


def test_track_publishes_each_change_once(broker, original, tmp_path):
    walk = ScanTable.concat([scans("kitchen", 30), scans("hall", 30, start=START + 30)])
    write_table(walk, tmp_path / "walk.csv")
    heard = broker.subscriber()
    gsmloc("track", original, tmp_path / "walk.csv", "--mqtt", broker.url, check=True)
    until(lambda: heard[STATUS] == ["online", "offline"])
    assert heard.places(STATE) == ["kitchen", "hall"]
    (config,) = map(json.loads, heard[CONFIG])
    assert (config["state_topic"], config["availability_topic"]) == (STATE, STATUS)
    assert config["unique_id"] == "gsmloc_home_phone"


def test_the_server_reports_away_and_leaves_a_will(broker, serve, original):
    heard = broker.subscriber()
    served = serve(original, "--mqtt", broker.url, "--away-after", 0.5)
    served.locate("x/#+ é", MARKUP)
    topic = until(lambda: next((t for t in list(heard.topics) if t.endswith("/state")), None))
    assert re.fullmatch(r"gsmloc/home/x-+[0-9a-f]{8}/state", topic)
    until(lambda: heard.places(topic) == [MARKUP, "away"])
    assert json.loads(heard[topic][0])["device"] == "x/#+ é"
    served.kill()
    until(lambda: heard[STATUS] == ["online", "offline"])


@pytest.mark.parametrize("down_at_first", [False, True])
def test_all_is_sent_again_to_a_broker_that_returns(broker, in_the_hall, down_at_first):
    if down_at_first:
        broker.stop()
    with MqttSink(broker.url, site="home", wait=not down_at_first) as sink:
        broker.stop()
        sink.write(in_the_hall)
        broker.start()
        heard = broker.subscriber()
        until(lambda: heard[STATE] and heard[CONFIG] and heard[STATUS])
        assert (heard.places(STATE)[-1], heard[STATUS][-1]) == ("hall", "online")


def test_discovery_is_repeated_when_home_assistant_starts(broker, in_the_hall):
    heard = broker.subscriber()
    with MqttSink(f"{broker.url}/rooms?discovery=ha", site="home") as sink:
        sink.write(in_the_hall)
        until(lambda: heard["rooms/home/phone/state"])
        heard.client.publish("ha/status", "online")
        until(lambda: len(heard["ha/sensor/gsmloc_home_phone/config"]) == 2)


def test_a_site_stays_available_when_one_of_two_publishers_leaves(broker):
    heard = broker.subscriber()
    with MqttSink(broker.url, site="home"):
        with MqttSink(broker.url, site="home"):
            pass
        until(lambda: heard[STATUS][-2:] == ["offline", "online"])


def test_after_a_restart_a_device_is_away_before_the_site_is_online(broker, in_the_hall):
    with MqttSink(broker.url, site="home") as sink:
        sink.write(in_the_hall)
    heard = broker.subscriber()
    with MqttSink(broker.url, site="home") as sink:
        until(lambda: heard[STATUS] == ["offline", "online"])
        assert heard.places(STATE) == ["hall", "away"]
        assert heard.order[-2:] == [STATE, STATUS]
        sink.write(in_the_hall)
        until(lambda: heard.places(STATE) == ["hall", "away", "hall"])


def test_a_publishers_devices_are_away_when_it_leaves_but_not_when_another_joins(broker, original):
    heard, engine = broker.subscriber(), Site.open(original).engine()
    with MqttSink(broker.url, site="home") as staying:
        staying.write(engine.track(scans("hall", 3)))
        until(lambda: heard[STATE])
        with MqttSink(broker.url, site="home") as leaving:
            leaving.write(engine.track(scans("kitchen", 3, "tag")))
        until(lambda: heard[STATUS][-2:] == ["offline", "online"])
        assert heard.places("gsmloc/home/tag/state") == ["kitchen", "away"]
        assert set(heard.places(STATE)) == {"hall"}


def test_a_refused_password_is_an_error_that_does_not_show_it(tmp_path):
    closed = Broker(tmp_path, "allow_anonymous false")
    url = closed.url.replace("//", "//ann:hunter2@")
    try:
        with (
            pytest.raises(GsmlocError, match="not authorized") as error,
            MqttSink(url, site="home"),
        ):
            pass
    finally:
        closed.stop()
    assert "hunter2" not in str(error.value)


def test_a_broker_that_is_not_there_is_an_error():
    sink = MqttSink(f"mqtt://127.0.0.1:{free_port()}", site="home")
    with pytest.raises(GsmlocError, match="cannot reach"), sink:
        pass


@settings(derandomize=True, max_examples=100)
@given(
    st.lists(st.text("aA/+#-_ $é\0", min_size=1, max_size=4).filter(canonical), unique_by=canonical)
)
def test_names_become_distinct_plain_topic_levels(names):
    assert all(re.fullmatch(r"[a-z0-9_-]+", slug(name)) for name in names)
    assert len(set(map(slug, names))) == len(names)
