"""Training objectives: what a batch holds and how it becomes a loss."""
