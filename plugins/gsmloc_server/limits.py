"""What a client may bring. docs/server.md states the same figures."""

BODY_BYTES = 32 << 20
BATCH_SCANS = 2_000
CHANNELS = 50_000
BATCH_CELLS = 4_000_000
"""Scans times channels, in a batch that names its channels once."""
DEVICES = 5_000
RECEIVERS = 1_000
BATCH_READINGS = 20_000
SINK_BACKLOG = 50_000
"""Estimates that may wait for a sink."""
NAME_LENGTH = 128
LEVEL = 1_000
LISTENERS = 2_000
"""Open WebSockets a site. Each of FIND3's phones holds one."""

HISTORY = 1_000
"""Moves that a site has in memory, for the map."""

MOVES = 50_000
"""In one answer about the past."""
WORKERS = 64

AWAY_SECONDS = 120.0
