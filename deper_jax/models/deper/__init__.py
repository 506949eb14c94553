"""DEPER: from a person's trials to the soft token that stands for them."""
