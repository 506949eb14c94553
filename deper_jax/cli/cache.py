"""Show what the cache holds, or clear it."""

import argparse

import deper_jax


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="remove all of it")


def run(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    if not (parts := deper_jax.cache(clear=args.clear)):
        print("The cache is empty.")
        return
    rows = [(f"{part.size / 1e6:,.1f} MB", part.folder.name, part.holds) for part in parts]
    print(tabulate(rows, tablefmt="plain", colalign=("right",)))
    total, root = f"{sum(part.size for part in parts) / 1e6:,.1f} MB", parts[0].folder.parent
    print(
        f"Removed {total} from {root}." if args.clear else f"{total} in {root}. --clear removes it."
    )
