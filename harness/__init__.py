"""Train, score and compare document-grounded dialogue systems."""

import lazy_loader

# `__init__.pyi` has the public names. Each is imported on first use, so the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
