"""Makes, packs and scores the starter model. docs/reference/results.md has the commands."""
