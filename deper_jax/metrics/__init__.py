"""Scores of descriptions, subjects and trajectories. Nothing here imports JAX."""
