"""Products and attention for a CPU, written in Python and compiled by LLVM for the one at hand.

XLA copies a layer's weights before it multiplies by them, and is slow with a few rows or with
bfloat16 weights. The models import only `calls`.
"""
