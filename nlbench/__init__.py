"""nlbench compares methods for learning from noisy labels.

This module is the whole public API. Names load on first use, so that reports need no torch.
"""

import lazy_loader

# The names stand once, in __init__.pyi, where type checkers read them too.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
