"""From an operator's files to everybody's routes, as tables."""
