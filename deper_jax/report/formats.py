"""A table as Markdown, CSV or LaTeX. Names come from users, and stay text in all three."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from deper_jax.report import glossary
from deper_jax.report.table import Figure, Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # These two would be read as arguments of the \\ before them.
        "*": "{*}",
        "±": r"$\pm$",
        "–": "--",
    }
)
# An underscore between two letters or digits is plain text.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_FORMULA = re.compile(r"^(?=[=+\-@])|(?<=;)(?=\s*[=+\-@])")  # Some spreadsheets split at ";".


def markdown(table: Table) -> str:
    rows, texts = _grid(table, _markdown_text)
    header, *body = _padded(rows, texts)
    rule = [
        "-" * (len(cell) - 1) + ("-" if place < texts else ":") for place, cell in enumerate(header)
    ]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *body)]
    return "\n\n".join(["\n".join(lines), *map(_markdown_text, table.notes)]) + "\n"


def latex(table: Table) -> str:
    rows, texts = _grid(table, _latex_text)
    header, *body = (" & ".join(row) + r" \\" for row in _padded(rows, texts))
    lines = [
        rf"\begin{{tabular}}{{{'l' * texts}{'r' * (len(rows[0]) - texts)}}}",
        r"\hline",
        header,
    ]
    for place, line in enumerate(table.lines):
        if place == 0 or line.group != table.lines[place - 1].group:
            lines.append(r"\hline")
        lines.append(body[place])
    lines += [r"\hline", r"\end{tabular}"]
    lines += [rf"\par{{\footnotesize {_latex_text(note)}\par}}" for note in table.notes]
    return "\n".join(lines) + "\n"


def comma_separated(table: Table) -> str:
    """Unrounded numbers, with a `_sd` column after each score. The notes are left out."""
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    scores = [_cell_text(key + suffix) for key in table.scores for suffix in ("", "_sd")]
    writer.writerow(["run", "group", "published", "seeds", "settings", *scores, "source"])
    for line in table.lines:
        name, group, source = map(_cell_text, (line.name, line.group, line.source))
        published = "yes" if line.seeds is None else "no"
        figures = [n for key in table.scores for n in line.figures.get(key, (None, None))]
        writer.writerow([name, group, published, line.seeds, line.scoring, *figures, source])
    return file.getvalue()


FORMATS = {"markdown": markdown, "csv": comma_separated, "latex": latex}


def _grid(table: Table, escape: Callable[[str], str]) -> tuple[list[list[str]], int]:
    """The cells, header first, and how many of the columns hold text and not numbers."""
    lines = table.lines
    columns = {
        "Run": [f"{x.name} (published)" if x.seeds is None else x.name for x in lines],
        "Group": [line.group for line in lines],
    }
    if any(line.scoring for line in lines):
        columns["Settings"] = [line.scoring or "–" for line in lines]
    texts = len(columns)
    columns["Seeds"] = [str(line.seeds or "–") for line in lines]
    for key in table.scores:
        columns[glossary.label(key)] = [_figure(line.figures.get(key)) for line in lines]
    rows = [columns.keys(), *zip(*columns.values(), strict=True)]
    return [[escape(cell) for cell in row] for row in rows], texts


def _padded(rows: Sequence[Sequence[str]], texts: int) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [
            cell.ljust(widths[place]) if place < texts else cell.rjust(widths[place])
            for place, cell in enumerate(row)
        ]
        for row in rows
    ]


def _figure(figure: Figure | None) -> str:
    if figure is None:
        return "–"
    return f"{figure.mean:z.3f}" + ("" if figure.spread is None else f" ± {figure.spread:.3f}")


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def _latex_text(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def _cell_text(text: str) -> str:
    return _FORMULA.sub("'", _one_line(text))


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
