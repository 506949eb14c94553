"""Puts a partly transparent picture on a background against which it can be seen."""

import numpy as np
from PIL import Image

_PALE, _DARK = 215, 40  # Brightness that is lost against white, and against black.


def on_background(image: Image.Image) -> Image.Image:
    """Composites an RGBA image on white, or on black or grey where white would hide its shapes."""
    return Image.alpha_composite(Image.new("RGBA", image.size, _background(image)), image)


def _background(image: Image.Image) -> str:
    alpha, brightness = np.asarray(image.getchannel("A")), np.asarray(image.convert("L"))
    drawn = alpha > alpha.max() // 8
    if drawn.all() or not drawn.any():
        return "white"
    clear = np.pad(~drawn, 1)
    outline = brightness[
        drawn & (clear[:-2, 1:-1] | clear[2:, 1:-1] | clear[1:-1, :-2] | clear[1:-1, 2:])
    ]
    pale = brightness[drawn] > _PALE
    # Neither a cut-out with a pale fringe nor a page with rounded corners is lost on white.
    is_fringe, is_page = pale.mean() < 0.2, drawn.mean() > 0.98 and not pale.all()
    if (outline > _PALE).mean() < 0.4 or is_fringe or is_page:
        return "white"
    return "grey" if (outline < _DARK).mean() > 0.1 else "black"
