"""What is stored: run folders, checkpoints, personas and the feature cache."""
