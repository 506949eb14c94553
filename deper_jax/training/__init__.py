"""The training loop and its parts. Nothing here knows a particular experiment."""
