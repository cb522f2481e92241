"""A private D-Bus daemon, and python-dbusmock's services on it."""

import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

# The distribution's package brings D-Bus and GLib bindings that pip would have to compile.
DBUSMOCK = ["/usr/bin/python3", "-I", "-m", "dbusmock"]
MOCK = "org.freedesktop.DBus.Mock"
CONFIG = """<busconfig>
  <listen>unix:path={socket}</listen>
  <policy context="default">
    <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
  </policy>
</busconfig>"""


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def failing(error, text):
    """The code of a mocked method that fails."""
    return f"raise dbus.exceptions.DBusException({text!r}, name={error!r})"


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def daemon(folder):
    """Gives the address of a new bus."""
    if not (shutil.which("dbus-daemon") and shutil.which(DBUSMOCK[0])):
        pytest.skip("dbus-daemon or the system's Python is not installed")
    if subprocess.run([*DBUSMOCK, "--help"], capture_output=True).returncode:
        pytest.skip("python3-dbusmock is not installed")
    (folder / "bus.conf").write_text(CONFIG.format(socket=folder / "bus"))
    command = ["dbus-daemon", f"--config-file={folder / 'bus.conf'}", "--print-address"]
    with running(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()


class Mock(ExitStack):
    """A service on the bus that DBUS_SYSTEM_BUS_ADDRESS names."""

    def __init__(self, address, name, *arguments):
        from jeepney.io.blocking import open_dbus_connection

        super().__init__()
        self.name = name
        self.connection = self.enter_context(open_dbus_connection(address, auth_timeout=60))
        self.callback(wait_until, lambda: not self.is_running())
        command = [*DBUSMOCK, "--system", *arguments]
        environment = {"DBUS_SYSTEM_BUS_ADDRESS": address}
        self.enter_context(running(command, env=environment, stdout=subprocess.DEVNULL))
        wait_until(self.is_running)

    def is_running(self):
        return self.connection.bus_proxy.NameHasOwner(self.name)[0]

    def call(self, path, method, signature, *arguments, interface=MOCK):
        from jeepney import DBusAddress, new_method_call
        from jeepney.wrappers import unwrap_msg

        address = DBusAddress(path, self.name, interface)
        message = new_method_call(address, method, signature, arguments)
        return next(iter(unwrap_msg(self.connection.send_and_get_reply(message))), None)

    def define(self, path, interface, method, takes, gives, code):
        self.call(path, "AddMethod", "sssss", interface, method, takes, gives, code)

    def update(self, path, interface, **properties):
        self.call(path, "UpdateProperties", "sa{sv}", interface, properties)
