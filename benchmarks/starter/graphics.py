"""Draws 20 charts, screenshots and documents, and prints what a model says of each.

    python -m benchmarks.starter.graphics OUT [--model RUN]

No setting was chosen on them. Screenshots and documents need Chromium.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from PIL import Image

from deper_jax import Personalizer

_TEXT = (
    "The committee met on Tuesday and approved the budget for the coming year. Members asked for a "
    "shorter report, and agreed to meet again after the holidays to review the open questions. "
)
_BAR = "<div style='background:{};color:#fff;padding:18px;font-size:26px'>{}</div>"
_ROWS = "".join(f"<tr><td>Item {n}<td>{n % 4 + 1}<td>{7 * n + 3}.50" for n in range(1, 8)).join(
    ("<table border=1 cellpadding=9 width=100% style='border-collapse:collapse'>", "</table>")
)
_FIELDS = "".join(f"<p>{name}<br><input size=40>" for name in ("Name", "Email", "Password"))
_SWITCHES = "".join(
    f"<p style='padding:14px;border-bottom:1px solid #ccc'>{name} <input type=checkbox checked>"
    for name in ("Wi-Fi", "Bluetooth", "Location", "Dark mode", "Sounds", "Backups")
)
_BUBBLE = "<p style='background:{};padding:12px;border-radius:14px;margin:12px {}'>{}"
_CODE = "def area(r):\n    return 3.14 * r ** 2\n\nfor r in range(5):\n    print(area(r))\n"
# Each page's title, its size in pixels, and its body, in which {} stands for the title.
_SCREENS = [
    ("Create your account", (1280, 800), f"<center><h1>{{}}</h1>{_FIELDS}<p><button>Go</button>"),
    ("Quick Settings", (500, 900), _BAR.format("#1565c0", "{}") + _SWITCHES),
    ("Recent Orders", (1366, 768), _BAR.format("#2e7d32", "{}") + f"<p>Home | Help{_ROWS}"),
    ("Harbour Gazette", (1440, 900), _BAR.format("#111", "{}") + f"<h2>News</h2><p>{_TEXT * 6}"),
    (
        "Family Chat",
        (500, 800),
        _BAR.format("#00695c", "{}")
        + _BUBBLE.format("#eee", "150px 0 10px", "Who walks the dog today?") * 2
        + _BUBBLE.format("#cfc", "10px 0 150px", "I can, after lunch."),
    ),
    (
        "circles.py",
        (1100, 700),
        "<body style='background:#1e1e1e;color:#9cdcfe'>"
        + _BAR.format("#333", "{}")
        + f"<pre style='font-size:20px;padding:20px'>{_CODE * 3}</pre>",
    ),
]
_DOCUMENTS = [
    ("Minutes of the Meeting", f"<h1>{{}}</h1>{f'<p>{_TEXT * 3}' * 5}"),
    ("Invoice 2047", f"<h1>{{}}</h1><p>Due within thirty days{_ROWS}<h3>Total: 220.50</h3>"),
    ("Lentil Soup", f"<h1>{{}}</h1><ul>{'<li>Two cups of lentils' * 6}</ul><p>{_TEXT * 3}"),
    ("Rental Agreement", f"<center><h2>{{}}</h2></center><ol>{f'<li><p>{_TEXT}' * 8}</ol>"),
    ("Soil and Rainfall", f"<center><h1>{{}}</h1></center><p style='columns:2'>{_TEXT * 20}"),
    ("Notice of Closure", f"<h1>{{}}</h1><p>Dear residents,<p>{_TEXT * 4}<p>Yours sincerely"),
]
_NAMES = {
    "chart": "chart|diagram",
    "screenshot": "screenshot",
    "document": "document|table",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", type=Path, help="default: the newest starter")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    drawn = [*_charts(args.out), *_pages(args.out.absolute())]
    texts = Personalizer.load(args.model).describe([path for _, _, path in drawn])
    named = titled = 0
    for (kind, title, _), text in zip(drawn, texts, strict=True):
        named += bool(re.match(rf"an? (\w+ )?({_NAMES[kind]})\b", text, re.IGNORECASE))
        titled += title.casefold() in text.casefold()
        print(f"{kind}, {title}: {text}")
    print(f"Of {len(drawn)}, {named} are called what they are, and {titled} have their title.")


def _charts(out: Path) -> Iterator[tuple[str, str, Path]]:
    random, names = np.random.default_rng(0), ["North", "South", "East", "West", "Centre"]
    charts = {
        "Library Loans by Branch": lambda axes: axes.bar(names, random.random(5)),
        "Hours of Sunshine": lambda axes: axes.barh(names, random.random(5)),
        "River Level in March": lambda axes: axes.plot(random.normal(size=(30, 3)).cumsum(0)),
        "How Staff Commute": lambda axes: axes.pie(random.random(5), labels=names),
        "Height and Arm Span": lambda axes: axes.scatter(*random.normal(size=(2, 80))),
        "Waiting Times": lambda axes: axes.hist(random.gamma(3, size=500), 25),
        "Energy Sources": lambda axes: axes.stackplot(range(12), 1 + random.random((3, 12))),
        "Scores by Class": lambda axes: axes.boxplot(random.normal(size=(40, 5))),
    }
    looks = ("default", "ggplot", "dark_background", "bmh")
    for number, (title, draw) in enumerate(charts.items()):
        with style.context(looks[number % len(looks)]):
            figure = Figure(figsize=(7 + number % 3, 5))
            draw(axes := figure.subplots())
            axes.set_title(title)
            figure.savefig(path := out / f"chart{number}.{'jpg' if number % 2 else 'png'}")
        yield "chart", title, path


def _pages(out: Path) -> Iterator[tuple[str, str, Path]]:
    """Every other document is tilted and tinted, like a scan."""
    paper = "<body style='margin:70px;font:17px serif'>"
    pages = [("screenshot", *screen) for screen in _SCREENS]
    pages += [("document", title, (850, 1100), paper + body) for title, body in _DOCUMENTS]
    for number, (kind, title, (width, height), body) in enumerate(pages):
        page, path = out / "page.html", out / f"{kind}{number}.png"
        page.write_text("<style>body{margin:0;font:18px sans-serif}</style>" + body.format(title))
        options = "--headless --no-sandbox --disable-background-networking".split()  # noqa: SIM905
        size = f"--window-size={width},{height}"
        command = ["chromium", *options, size, f"--screenshot={path}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True)
        if kind == "document" and number % 2:
            scan = Image.open(path).convert("L").rotate(1.2, Image.BICUBIC, fillcolor=255)
            scan.point(lambda shade: 25 + 0.82 * shade).save(path := path.with_suffix(".jpg"))
        yield kind, title, path


if __name__ == "__main__":
    main()
