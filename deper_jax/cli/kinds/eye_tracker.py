"""From EyeLink, Tobii, Gazepoint, Pupil Labs or SMI exports, or any table of fixations."""

import argparse
import math
import re
from pathlib import Path

from deper_jax.errors import DeperError, unknown
from deper_jax.prepare.eye_trackers.export import SECONDS, Rectangle, Size
from deper_jax.prepare.eye_trackers.layouts import ROLES

_PLACEMENTS = ("fit", "stretch", "center", "image")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--fixations",
        required=True,
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="the exports, as the tracker's program wrote them",
    )
    add(
        "--descriptions",
        required=True,
        type=Path,
        metavar="FILE",
        help="a table of subject, image and description, and maybe split and scene",
    )
    add("--images", required=True, type=Path, metavar="DIR", help="the folder of pictures")
    add("--screen", type=_screen, metavar="WxH", help="the screen in pixels, such as 1920x1080")
    add(
        "--placement",
        type=_placement,
        metavar="fit|stretch|center|X,Y,W,H|image",
        help="where each picture was: as large as fits, over the whole screen, centred at its "
        "own size, or in this rectangle; image means that positions are on the picture already",
    )
    add("--image-column", metavar="NAME", help="the column, or ASC message, that names the picture")
    add("--subject-column", metavar="NAME", help="the column that names the person")
    add("--image", metavar="NAME", help="the picture, for exports that hold only one")
    add("--subject", metavar="ID", help="the person, for exports that hold only one")
    add("--eye", choices=("left", "right"), help="default: each subject's with more fixations")
    add(
        "--columns",
        nargs="+",
        action="extend",
        default=[],
        metavar="ROLE=NAME",
        help=f"the columns of any other table; the roles are {', '.join(ROLES)}",
    )
    add(
        "--origin",
        choices=("top-left", "bottom-left", "center"),
        help="where (0, 0) is; y runs up from the last two (default: the vendor's, or top-left)",
    )
    add("--time-unit", choices=SECONDS, help="of start times (default: found from the export)")


def run(args: argparse.Namespace) -> None:
    from deper_jax.prepare.eye_trackers.placement import Display
    from deper_jax.prepare.eye_trackers.study import prepare_eye_tracker

    named = {"image": args.image_column, "subject": args.subject_column}
    prepare_eye_tracker(
        args.fixations,
        args.descriptions,
        args.images,
        args.out,
        display=Display(args.screen, args.placement, args.origin),
        columns=_columns(args.columns) | {role: name for role, name in named.items() if name},
        time_unit=args.time_unit,
        eye=args.eye,
        subject=args.subject,
        image=args.image,
    )


def _columns(arguments: list[str]) -> dict[str, str]:
    columns = {}
    for pair in (pair for text in arguments for pair in re.split(r",\s*(?=\w+=)", text)):
        role, _, name = pair.partition("=")
        if not name.strip():
            raise DeperError(f"--columns takes pairs such as x=GazeX, and not {pair!r}.")
        if role.lower() not in ROLES:
            raise unknown("role in --columns", role, ROLES)
        columns[role.lower()] = name
    return columns


def _screen(text: str) -> Size:
    if not (size := re.fullmatch(r"([1-9]\d{0,5})\s*[xX×,]\s*([1-9]\d{0,5})", text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size in pixels, such as 1920x1080")
    return int(size[1]), int(size[2])


def _placement(text: str) -> str | Rectangle:
    if (word := text.lower().replace("centre", "center")) in _PLACEMENTS:
        return word
    try:
        left, top, width, height = map(float, text.split(","))
    except ValueError:
        left = top = width = height = math.nan
    if not (width > 0 and height > 0 and math.isfinite(left + top + width + height)):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not fit, stretch, center, image or a rectangle such as 240,0,1440,1080"
        )
    return left, top, width, height
