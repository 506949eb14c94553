"""One module per verb, shared by the command line and the Python API."""
