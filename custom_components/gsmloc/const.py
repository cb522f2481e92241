DOMAIN = "gsmloc"
DEVICE = "device"
"""The type of a config subentry."""

CONF_SITE = "site"
CONF_IDENTIFIER = "identifier"
CONF_IRK = "irk"
