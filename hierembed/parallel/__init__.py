"""Running work on many cores or machines, and compiling it. Shared with `commute`."""
