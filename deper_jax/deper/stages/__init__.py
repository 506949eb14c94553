"""DEPER's two training stages, and that of the prompt-tuning baseline."""
