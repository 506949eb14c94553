"""Writes report.html."""

import html
from pathlib import Path

from deper_jax.files import write_atomically
from deper_jax.report.contents import Contents


def write_report(path: Path, contents: Contents) -> None:
    write_atomically(path, f"<!doctype html><title>{html.escape(contents.title)}</title>")
