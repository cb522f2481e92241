"""Receivers that report through an MQTT broker."""
