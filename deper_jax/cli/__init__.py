"""The `deper` command: each module parses, calls a workflow and prints."""
