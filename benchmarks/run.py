"""Times deper-jax beside PyTorch and OpenVINO. docs/reference/speed.md explains the cases.

    python benchmarks/run.py [--json] [--all | --only CASE ...]

A CPU gets the real SmolVLM, in float32. A GPU gets Qwen2-VL-2B's shape with random weights, in
bfloat16, which needs no network, no data and no installation. Nothing is timed unless both sides
give the same answers. The exit status is 1 if they do not.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from benchmarks.speed import comparison, report  # noqa: E402
from benchmarks.speed.cases import CASES, COMMANDS, LONG_COMMANDS, MODELS, ratios  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    data = Path(os.environ.get("DEPER_TEST_DATA", ROOT.parent / "shared/data"))
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object")
    every = [*CASES, *COMMANDS, *LONG_COMMANDS]
    add("--only", nargs="+", choices=every, default=[*CASES, *COMMANDS], metavar="CASE")
    add("--all", action="store_const", const=every, dest="only", help="the long commands too")
    add("--photos", type=Path, default=data / "coco/images", help="a folder, for whole commands")
    add("--openvino", type=Path, default=ROOT / ".venv/openvino", help="where it is installed")
    add("--earlier", type=Path, metavar="PYTHON", help="of another release, to time beside this")
    add("--model", choices=MODELS, help="`tiny` tries the benchmark itself in a minute")
    add("--dtype", choices=("float32", "bfloat16"), help="default: by the device")
    add("--study", type=Path, help="for SmolVLM (default: `scenes`, or else generated trials)")
    add("--rounds", type=int, default=3, help="the fewest timings of each side (default: 3)")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be 1 or more.")
    study = args.study or (data / "scenes" if (data / "scenes").is_dir() else None)

    with comparison.scratch_folder() as folder:
        cases = [case for case in args.only if case in CASES]
        results = comparison.compare(cases, args.model, args.dtype, study, args.rounds, folder)
        for case in (case for case in args.only if case not in CASES):
            if results["settings"]["model"] != "smolvlm" or not args.photos.is_dir():
                results["skipped"][case] = "it needs a CPU, the real SmolVLM and --photos"
                continue
            from benchmarks.speed.commands import Commands

            print(f"Timing {case}.", file=sys.stderr, flush=True)
            commands = Commands(
                folder, args.photos, study, args.openvino, args.rounds, args.earlier
            )
            try:
                results["cases"][case] = getattr(commands, case)()
            except subprocess.CalledProcessError as error:
                results["skipped"][case] = f"OpenVINO could not be set up: {error}"
    results = {"ratios": ratios(results["cases"])} | results
    print(json.dumps(results, indent=2) if args.json else report.as_text(results))


if __name__ == "__main__":
    main()
