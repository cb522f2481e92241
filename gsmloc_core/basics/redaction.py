"""Takes the secrets out of what a user typed, before it is shown or stored."""

import re

_CREDENTIALS = re.compile(r"(?<=://).*@", re.DOTALL)
_IDENTITY_KEY = re.compile(r"\b(irk(?::|%3A))\s*[^,&\s']*", re.IGNORECASE)
_BARE_KEY = re.compile(r"(?<=[=, '])([0-9a-f]{32}|[a-z0-9+/]{22}==)(?=$|[,& '])", re.IGNORECASE)


def redacted(source: str) -> str:
    """A SOURCE or URL without its user, its password and any Bluetooth identity key (IRK)."""
    return _BARE_KEY.sub("...", _IDENTITY_KEY.sub(r"\1...", _CREDENTIALS.sub("", source)))
