"""Receivers that report through an MQTT broker."""

from gsmloc_core import Register, hookimpl


@hookimpl
def register_scanners(register: Register) -> None:
    register("espresense", f"{__name__}.espresense:ESPresense", "ESP32 room nodes, over MQTT")
    register("openmqtt", f"{__name__}.openmqtt:OpenMqtt", "OpenMQTTGateway and Theengs, over MQTT")
    register(
        "networksurvey",
        f"{__name__}.network_survey:NetworkSurvey",
        "an Android phone's Wi-Fi, Bluetooth and cells, over MQTT",
    )
