"""The computer's own Wi-Fi and Bluetooth."""
