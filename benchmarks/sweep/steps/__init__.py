"""Work that no `deper` command does. Each is run as a process, and fills one folder."""
