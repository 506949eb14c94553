"""Trains and scores all that docs/results.md reports, and writes its tables."""
