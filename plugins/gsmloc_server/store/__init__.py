"""What a server remembers, in SQLite or PostgreSQL: visits, devices, learned state and tokens."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
