"""gsmloc_server."""
