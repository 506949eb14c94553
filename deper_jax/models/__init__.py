"""Flax NNX models: arrays in, arrays out."""
