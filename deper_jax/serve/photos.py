"""Opens uploaded photos and prepares pictures for a browser, all in memory."""

import io

import pillow_heif
from PIL import Image

from deper_jax.data.images import IMAGE_SUFFIXES, MAX_PIXELS, ImageError, open_image

MAX_PHOTO_MB = 25

_LONGEST_SIDE = 1600

pillow_heif.register_heif_opener()
_FORMATS = sorted(
    {kind for suffix, kind in Image.registered_extensions().items() if suffix in IMAGE_SUFFIXES}
)


def open_upload(content: bytes) -> Image.Image:
    """Returns the upright RGB picture in an upload, which is never written to a file."""
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:  # Only a JPEG can be decoded at a smaller size.
            image.draft(None, (image.width // 4, image.height // 4))
        return open_image(image)
    except ImageError as error:
        problem = error.problem
    except Image.DecompressionBombError:
        problem = f"the image is over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
    except (OSError, ValueError):
        problem = "not an image that can be opened; save it as JPEG or PNG"
    raise ImageError("The photo", problem)


def as_jpeg(image: Image.Image) -> bytes:
    """Shrinks a picture to the size of a screen, in a format that every browser shows alike."""
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(jpeg := io.BytesIO(), "JPEG", quality=92, subsampling=0)
    return jpeg.getvalue()
