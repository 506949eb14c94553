"""Trains what is missing, and rewrites the tables of docs/reference/results.md.

    python -m benchmarks.sweep --data DATA --workdir runs/sweep [--parts ...] [--cap MINUTES]

DATA holds the studies `scenes` and `didec`, and `coco` in COCO's layout. Run it again to go on
after an interruption or a run that met its cap. A part's tables are written once all its runs
have finished.
"""

import argparse
import fnmatch
import sys
from pathlib import Path

from benchmarks.sweep import page
from benchmarks.sweep.jobs import ROOT, in_order, run_missing
from benchmarks.sweep.parts import PARTS, Places


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--data", type=Path, required=True)
    add("--workdir", type=Path, required=True)
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--cap", type=float, default=90, metavar="MINUTES", help="for each run (default: 90)")
    add("--only", nargs="+", metavar="PATTERN", help="run only these, such as 'coco/nic-*'")
    add("--list", action="store_true", help="show the state of each run, and start none")
    add("--page", type=Path, default=ROOT / "docs/reference/results.md")
    args = parser.parse_args()
    places, faults = Places(args.data.resolve(), args.workdir.resolve()), {}
    if not places.data.is_dir():
        parser.error(f"There is no folder {args.data}.")
    if not args.cap > 0:
        parser.error("--cap must be over 0.")

    parts = {name: PARTS[name](places) for name in args.parts}
    every = in_order(job for part in parts.values() for job in part.jobs)
    names = {job: job.folder.relative_to(places.work).as_posix() for job in every}
    for pattern in args.only or ():
        if not fnmatch.filter(names.values(), pattern):
            parser.error(f"No run is called {pattern}. --list shows their names.")
    chosen = [j for j in every if any(fnmatch.fnmatch(names[j], p) for p in args.only or ["*"])]
    if args.list:
        for job in chosen:
            state = "finished" if job.record["finished"] else "missing"
            print(f"{state:8} {job.record['seconds'] / 60:5.1f} min  {names[job]}")
        return

    for name, part in parts.items():
        wanted = [job for job in in_order(part.jobs) if job in chosen and job not in faults]
        faults |= run_missing(wanted, 60 * args.cap)
        if all(job.record["finished"] for job in in_order(part.jobs)):
            page.rewrite(args.page, name, [*part.tables(), page.cost(name, part.jobs)])
            print(f"Wrote {name} in {args.page}.")
    for job, fault in faults.items():
        print(f"{names[job]} is not finished: {fault}.", file=sys.stderr)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
