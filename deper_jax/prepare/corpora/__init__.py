"""Public corpora of descriptions, each turned into a study."""
