"""Messages as each kind of receiver writes them. All are made up."""

import json
from datetime import UTC, datetime

START = 1_770_000_000
KEY = "ec0234a357c8ad05341010a60a397d9b"
UUID = "00000000-0000-4000-8000-000000000001"


def espresense(id, node, rssi, **more):
    payload = {"mac": "c20000000001", "id": id, "rssi@1m": -59, "rssi": rssi, **more}
    return f"espresense/devices/{id}/{node}", json.dumps(payload)


def openmqtt(address, gateway, rssi, **more):
    topic = f"home/{gateway}/BTtoMQTT/{address.replace(':', '')}"
    return topic, json.dumps({"id": address, "rssi": rssi, **more})


def network_survey(radio, time, phone="phone", **data):
    stamp = datetime.fromtimestamp(time, UTC).isoformat()
    data = {"deviceSerialNumber": "1234", "deviceName": phone, "deviceTime": stamp, **data}
    return f"{radio}_message", json.dumps({"version": "0.13.0", "data": data})


def write_log(path, messages):
    """Each message is (seconds from START, (topic, payload))."""
    lines = (f"{START + time:.9f} {topic} {payload}\n" for time, (topic, payload) in messages)
    path.write_text("".join(lines), encoding="utf-8")
    return path
