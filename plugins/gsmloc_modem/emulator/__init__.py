"""A stand-in for a modem, written from manuals and from reports of what goes wrong."""
