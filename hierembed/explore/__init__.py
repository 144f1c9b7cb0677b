"""Looking at finished runs: similar places, exports, the report, and comparisons between runs."""
