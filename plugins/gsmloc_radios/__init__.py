"""The computer's own Wi-Fi, Bluetooth and cellular modem."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_scanners(register: Register) -> None:
    register(
        "wifi",
        "gsmloc_radios.wifi.scanner:WifiScanner",
        "Wi-Fi access points, as this computer hears them",
    )
    register(
        "ble",
        "gsmloc_radios.ble.scanner:BleScanner",
        "Bluetooth beacons and other fixed advertisers, as this computer hears them",
    )
    register(
        "modemmanager",
        "gsmloc_radios.modem_manager:ModemManagerScanner",
        "The cells that a QMI or MBIM modem hears, through ModemManager",
    )
