"""Takes the secrets out of what a user typed, before it is shown or stored."""

import re

_CREDENTIALS = re.compile(r"(?<=://).*@", re.DOTALL)
_IDENTITY_KEY = re.compile(r"\b(irk(?::|%3A))[^,&]*", re.IGNORECASE)


def redacted(source: str) -> str:
    """A SOURCE or URL without its user, its password and any Bluetooth identity key (IRK)."""
    return _IDENTITY_KEY.sub(r"\1...", _CREDENTIALS.sub("", source))
