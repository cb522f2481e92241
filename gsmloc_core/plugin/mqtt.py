"""The connection to an MQTT broker, for scanners and sinks alike."""

from __future__ import annotations

import logging
import os
import re
import threading
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from gsmloc_core.basics.address import Address
from gsmloc_core.basics.errors import GsmlocError, InputError, first_line
from gsmloc_core.basics.extras import require_extra

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage
    from paho.mqtt.reasoncodes import ReasonCode

PORTS = {"mqtt": 1883, "mqtts": 8883}
PATIENCE_SECONDS = 10
KEEPALIVE_SECONDS = 30

log = logging.getLogger("gsmloc")


class BrokerError(GsmlocError, OSError):
    """A broker cannot be reached, or did not let us in."""


class Broker:
    """`mqtt[s]://[user:password@]host[:port][/prefix]`, connected again after every outage.

    `mqtts` checks the certificate against the system's authorities, or those in $SSL_CERT_FILE.
    `client` is paho's, for a will, subscribing and publishing. Print `address`, never the URL.
    """

    def __init__(self, url: str, options: Collection[str] = ()) -> None:
        """`options` are those that the URL may have; `address` holds their values."""
        require_extra("mqtt", "MQTT", "paho")
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion

        self.address = address = Address(url, PORTS, options)
        if "@" in address.path:
            raise InputError("write / as %2F in a URL's password, and @ as %40 in its prefix")
        self.prefix = topic_prefix(unquote(address.path))
        """The URL's path, or ""."""
        self.online = False
        self._answered = threading.Event()
        self._quiet = self._complained = False
        self._refusal = ""
        self._on_connect: Callable[[], object] = lambda: None

        self.client = client = Client(CallbackAPIVersion.VERSION2, f"gsmloc{os.urandom(8).hex()}")
        if address.user:
            client.username_pw_set(address.user, address.password)
        if address.scheme == "mqtts":
            client.tls_set()
        client.reconnect_delay_set(1, 15)
        client.on_connect = self._connected
        client.on_connect_fail = client.on_disconnect = self._lost

    def connect(
        self,
        on_connect: Callable[[], object],
        on_message: Callable[[MQTTMessage], None],
        *,
        wait: bool = True,
    ) -> None:
        """Start the client's thread, which makes both calls. Subscribe in `on_connect`, since a
        broker that has restarted remembers nothing.

        A refused login is an error. So is a broker that cannot be reached now, with `wait`.
        """
        self._on_connect, self._quiet = on_connect, wait
        self._answered.clear()
        self.client.on_message = lambda client, data, message: on_message(message)
        start = self.client.connect if wait else self.client.connect_async
        try:
            start(self.address.host, self.address.port, KEEPALIVE_SECONDS)
        except OSError as error:
            raise BrokerError(
                f"cannot reach the MQTT broker {self.address} ({first_line(error)}); "
                "check the address, and that it is running"
            ) from None
        self.client.loop_start()
        self._answered.wait(PATIENCE_SECONDS)
        if self._refusal or (wait and not self.online):
            self.close()
            raise BrokerError(
                f"the MQTT broker {self.address} did not let us in "
                f"({self._refusal or 'no answer'}); check the port, the user and the password"
            )

    def close(self) -> None:
        """Disconnect, without the will. It is safe before `connect`, and twice."""
        self._quiet = True
        self.client.disconnect()
        self.client.loop_stop()
        self.online = False

    def _connected(self, client: Any, data: Any, flags: Any, reason: ReasonCode, _: Any) -> None:
        if reason.is_failure:
            self._refusal = str(reason).lower()
            self._quiet |= not self._answered.is_set()  # `connect` reports it
        else:
            if self._complained:
                log.info("connected to the MQTT broker %s", self.address)
            self.online, self._refusal = True, ""
            self._quiet = self._complained = False
            self._on_connect()
        self._answered.set()

    def _lost(self, *_: Any) -> None:
        self.online = False
        if not (self._quiet or self._complained):
            self._complained = True
            log.warning("no connection to the MQTT broker %s; retrying", self.address)
        self._answered.set()


def topic_prefix(text: str) -> str:
    """The start of a topic as a user gave it, without outer slashes."""
    if re.search(r"[+#\x00-\x1f]", text):
        raise InputError("an MQTT prefix cannot hold + or #; choose another")
    return text.strip("/")
