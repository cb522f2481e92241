"""The engine of gsmloc.

`__init__.pyi` lists the public names, and `toolkit.pyi` the helpers for plugin authors.
Each is imported on first use, so that a plugin can register
and the launcher can show its help without loading numpy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
