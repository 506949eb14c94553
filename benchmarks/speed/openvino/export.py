"""Installs OpenVINO and exports the backbone for it, once."""

import os
import subprocess
import sys
from pathlib import Path

_PACKAGES = ("openvino==2026.4.1", "optimum-intel==2.4.0", "transformers==4.57.6", "pillow")
QUIET = {"CI": "true"}  # OpenVINO's tools then send no telemetry.


def prepared(folder: Path, model: Path) -> Path:
    """Returns the Python of the environment in `folder`, beside which lie the exported models."""
    programs = folder / "environment/bin"
    steps = {
        "environment": [
            [sys.executable, "-m", "venv", programs.parent],
            [programs / "pip", "install", "--quiet", *_PACKAGES],
        ]
    }
    for name, weights in {"float32": "fp32", "int8": "int8"}.items():
        options = ["--task=image-text-to-text", f"--weight-format={weights}", f"--model={model}"]
        steps[name] = [[programs / "optimum-cli", "export", "openvino", *options, folder / name]]
    for name, commands in steps.items():
        if not (done := folder / f"{name}.done").exists():
            for command in commands:
                subprocess.run(command, env=os.environ | QUIET, stdout=sys.stderr, check=True)
            done.touch()
    return programs / "python"
