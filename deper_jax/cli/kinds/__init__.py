"""The kinds of `deper prepare`, a module each, named like the kind.

Each has `add_arguments(parser)`, and `run(args)`, which calls the kind's function and returns its
result. The module's docstring is the help.
"""
