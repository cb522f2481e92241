"""gsmloc_modem."""
