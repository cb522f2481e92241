"""OpenMQTTGateway and Theengs Gateway: each reports the Bluetooth devices that it hears."""

from uuid import UUID

import msgspec

from gsmloc_core import InputError, Status
from gsmloc_mqtt.messages import Message
from gsmloc_mqtt.scanner import MqttScanner, Report, receiver_status


class _Payload(msgspec.Struct):
    id: str
    rssi: float
    uuid: str = ""
    major: int = 0
    minor: int = 0

    def ids(self) -> tuple[str, ...]:
        """A phone that is an iBeacon keeps changing its address, so the beacon comes first."""
        try:
            return f"iBeacon:{UUID(self.uuid)}-{self.major}-{self.minor}", self.id
        except ValueError:
            return (self.id,)


_decode_payload = msgspec.json.Decoder(_Payload).decode


class OpenMqtt(MqttScanner):
    name = "openmqtt"
    prefix = "home"
    topics = ("+/LWT", "+/BTtoMQTT/+")

    def open(self) -> None:
        if any(id.startswith("irk-") for id in self.wanted.ids):
            raise InputError(
                "gateways do not report IRKs; give the key to Theengs Gateway's `identities`, "
                "and name the phone's identity address here"
            )
        super().open()

    def decode(self, message: Message) -> Report | Status | None:
        match message.topic.split("/"):
            case [*_, gateway, "BTtoMQTT", _]:
                payload = _decode_payload(message.payload)
                return Report(payload.ids(), f"rx:{gateway}", payload.rssi, message.time)
            case [*_, gateway, "LWT"]:
                return receiver_status(gateway, message.payload)
        return None
