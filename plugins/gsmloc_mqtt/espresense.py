"""ESPresense: an ESP32 in each room reports the Bluetooth devices that it hears."""

import msgspec

from gsmloc_core import Status
from gsmloc_mqtt.messages import Message
from gsmloc_mqtt.scanner import MqttScanner, Report, receiver_status


class _Payload(msgspec.Struct):
    rssi: float
    mac: str = ""


_decode_payload = msgspec.json.Decoder(_Payload).decode


class ESPresense(MqttScanner):
    name = prefix = "espresense"
    topics = ("rooms/+/status", "devices/+/+")

    def decode(self, message: Message) -> Report | Status | None:
        match message.topic.split("/"):
            case [*_, "devices", id, node] if not id.startswith("node:"):
                payload = _decode_payload(message.payload)
                return Report((id, payload.mac), f"rx:{node}", payload.rssi, message.time)
            case [*_, "rooms", node, "status"]:
                return receiver_status(node, message.payload)
        return None
