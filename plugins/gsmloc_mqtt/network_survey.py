"""Network Survey, an Android app that sends a message for each transmitter that the phone hears."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import msgspec

from gsmloc_core.toolkit import gsm_channel, lte_channel, nr_channel, umts_channel
from gsmloc_mqtt.messages import Message
from gsmloc_mqtt.scanner import MqttScanner, Report, Seconds


class _Data(msgspec.Struct, rename="camel"):
    """The app leaves out what the phone does not know. No channel is numbered -1."""

    device_name: str = ""
    device_serial_number: str = ""
    device_time: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    bssid: str = ""
    source_address: str = ""
    arfcn: int = -1
    uarfcn: int = -1
    earfcn: int = -1
    narfcn: int = -1
    psc: int = -1
    pci: int = -1
    signal_strength: float = math.nan
    rscp: float = math.nan
    rsrp: float = math.nan
    ss_rsrp: float = math.nan


class _Payload(msgspec.Struct):
    data: _Data


_decode_payload = msgspec.json.Decoder(_Payload).decode


class NetworkSurvey(MqttScanner):
    name = "networksurvey"
    prefix = ""
    topics = tuple(
        f"{radio}_message" for radio in ("80211_beacon", "bluetooth", "gsm", "umts", "lte", "nr")
    )

    def __init__(
        self,
        target: str = "",
        *,
        devices: Sequence[str] = (),
        listen: Seconds = 15,
        pcs: bool = False,
    ) -> None:
        super().__init__(target, devices=devices, listen=listen)
        self._pcs = pcs

    def decode(self, message: Message) -> Report | None:
        if not message.topic.endswith(self.topics):
            return None
        data = _decode_payload(message.payload).data
        channel, level = self._reading(message.topic.removesuffix("_message"), data)
        ids = [id for id in (data.device_name, data.device_serial_number) if id]
        time = data.device_time.timestamp() if data.device_time else message.time
        return Report(ids, channel, level, time) if channel and ids else None

    def _reading(self, topic: str, data: _Data) -> tuple[str | None, float]:
        if topic.endswith("80211_beacon"):
            return data.bssid and f"wifi:{data.bssid}", data.signal_strength
        if topic.endswith("bluetooth"):
            # A resolvable private address, as of a passer-by's phone, starts with the bits 01.
            lasting = data.source_address[:1] not in ("", "4", "5", "6", "7")
            return f"ble:{data.source_address}" if lasting else None, data.signal_strength
        if topic.endswith("gsm"):
            return gsm_channel(data.arfcn, pcs=self._pcs), data.signal_strength
        if topic.endswith("umts"):
            return umts_channel(data.uarfcn, data.psc), data.rscp
        if topic.endswith("lte"):
            return lte_channel(data.earfcn, data.pci), data.rsrp
        return nr_channel(data.narfcn, data.pci), data.ss_rsrp
