"""Training with Lightning. `fit.fit` serves the Python interface and, through `command/`, the train command."""
