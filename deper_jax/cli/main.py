"""The entry point. Verbs load the API's names only when run, so that `--help` is instant."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from deper_jax import DeperError
from deper_jax.cli.process import keep_freed_memory, start_quickly

# Each names a module with `add_arguments(parser)` and `run(args)`; its docstring is the help.
VERBS = (
    "demo",
    "check",
    "prepare",
    "train",
    "evaluate",
    "enroll",
    "describe",
    "look",
    "alt",
    "serve",
    "analyze",
    "score",
    "table",
    "reproduce",
    "export",
    "plan",
    "cache",
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="deper", description="Image descriptions in one person's own manner."
    )
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="COMMAND")
    for name in VERBS:
        module = importlib.import_module(f"deper_jax.cli.{name}")
        verb = verbs.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(verb)
        verb.set_defaults(run=module.run, owns_process=argv is None)

    args, rest = parser.parse_known_args(argv)
    if "overrides" in args:
        args.overrides = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")

    if args.owns_process:
        start_quickly()
    if args.owns_process and args.verb in ("train", "reproduce"):
        keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Its encoding may lack users' letters.
    log = logging.getLogger("deper_jax")
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        return args.run(args) or 0  # A verb may return its own exit status.
    except BrokenPipeError:  # As in `deper describe photos | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (DeperError, OSError) as error:
        print(f"deper {args.verb}: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:  # The light install leaves out the training stack.
        remedy = "This command needs the whole install: run `pip install .` in the checkout."
        print(f"deper {args.verb}: {error}. {remedy}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(f"deper {args.verb}: interrupted", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
        log.propagate = True
