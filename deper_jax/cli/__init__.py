"""The `deper` command: each module parses, calls the public API and prints."""
