"""The default method. `method.py` runs the steps, and docs/route-methods.md lists them in order."""
