"""Calls to a service on Linux's system bus."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gsmloc_core import ScannerError, ScannerTimeoutError
from gsmloc_core.toolkit import first_line

TIMEOUT_SECONDS = 25.0
LISTING_SECONDS = 5.0

Properties = dict[str, Any]


class AbsentError(ScannerError):
    """There is no bus, or the service is not on it."""


@dataclass(frozen=True)
class Service:
    """Each call has its own connection, so a restart of the service needs no handling."""

    title: str
    name: str
    root: str
    """The path of its object manager."""
    failures: Mapping[str, tuple[type[ScannerError], str]]
    """The error to raise, and its message, by the last word of a D-Bus error's name."""

    def objects(self) -> dict[str, dict[str, Properties]]:
        """Every object's properties, by path and interface."""
        manager = "org.freedesktop.DBus.ObjectManager"
        found = self.call(self.root, manager, "GetManagedObjects", timeout=LISTING_SECONDS)
        return {
            path: {interface: unwrapped(values) for interface, values in interfaces.items()}
            for path, interfaces in found.items()
        }

    def get(self, path: str, interface: str, name: str) -> Any:
        return self.call(path, "org.freedesktop.DBus.Properties", "Get", "ss", interface, name)[1]

    def call(
        self,
        path: str,
        interface: str,
        method: str,
        signature: str | None = None,
        *arguments: object,
        timeout: float = TIMEOUT_SECONDS,
    ) -> Any:
        """The method's result, or None if it has none."""
        import jeepney  # type: ignore[import-untyped]
        from jeepney.io.blocking import open_dbus_connection  # type: ignore[import-untyped]

        address = jeepney.DBusAddress(path, self.name, interface)
        message = jeepney.new_method_call(address, method, signature, arguments)
        # Looking for a radio must not start a service that its owner has stopped.
        message.header.flags |= jeepney.MessageFlag.no_auto_start
        try:
            with open_dbus_connection("SYSTEM", auth_timeout=timeout) as connection:
                reply = connection.send_and_get_reply(message, timeout=timeout)
        except TimeoutError:
            raise ScannerTimeoutError(f"{self.title} does not answer; restart it") from None
        except (OSError, ValueError, RuntimeError) as error:
            raise AbsentError(
                f"{self.title} cannot be reached over D-Bus ({first_line(error)}); start it"
            ) from None
        if name := reply.header.fields.get(jeepney.HeaderFields.error_name):
            raise self._failure(name.rpartition(".")[2], str(reply.body[0]) if reply.body else name)
        return reply.body[0] if reply.body else None

    def _failure(self, word: str, said: str) -> ScannerError:
        if word in ("ServiceUnknown", "NameHasNoOwner"):
            return AbsentError(f"{self.title} is not running; install and start it")
        kind, text = self.failures.get(word, (ScannerError, "see its log"))
        return kind(f"{self.title} says {said!r}; {text}")


def unwrapped(variants: Mapping[str, tuple[str, Any]]) -> Properties:
    """An `a{sv}` without its signatures."""
    return {name: value for name, (_, value) in variants.items()}
