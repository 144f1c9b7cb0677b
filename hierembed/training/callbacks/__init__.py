"""The callbacks that the methods rely on, and those that report on training."""
