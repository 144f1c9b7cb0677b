"""Composing the YAML files of conf/, checking settings, and building the parts that they name."""
