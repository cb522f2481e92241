"""Bluetooth Low Energy advertisements."""
