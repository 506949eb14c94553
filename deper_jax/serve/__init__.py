"""The local servers of `deper serve`.

`server.py`, `guard.py`, `messages.py` and `photos.py` suit any of them. Each subfolder has the
routes and files of one.
"""
