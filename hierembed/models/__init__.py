"""The networks, in plain PyTorch."""

import os

# PyTorch's idle threads otherwise spin for milliseconds, on the cores that the compiled code needs next. That makes
# training on a small city up to a fifth slower. OpenMP reads this once, when torch is first imported.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
