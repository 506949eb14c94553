"""Rounds lengths up to the few sizes that arrays are padded to."""


def bucket(length: int, steps: int = 4) -> int:
    """Rounds up to one of `steps` sizes per doubling, so that few shapes are ever compiled."""
    unit = max(16, 2 ** (length - 1).bit_length() // (2 * steps))
    return max(1, -(-length // unit)) * unit
