"""Trials, and the study folder that holds them."""
