"""Image descriptions in one person's own manner."""
