"""Trains and scores all that docs/reference/results.md reports, and writes its tables."""
