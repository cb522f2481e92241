"""A stand-in for a Telit 2G modem, written from its manual and from reports of what goes wrong."""
