"""A beam-management testbed controller. `__init__.pyi` lists its API: see docs/python.md."""

import lazy_loader

# Each name is imported on first use, so that a command pays only for the libraries it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
