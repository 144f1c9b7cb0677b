"""The results folder: personal files, and the aggregates that may be passed on."""
