"""What the annotators share: a PyTorch model from its files, and pictures as its input."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from safetensors import SafetensorError

from deper_jax.errors import DeperError
from deper_jax.models.hub import Pretrained
from deper_jax.models.pixels import IMAGENET_DEVIATION, IMAGENET_MEAN, normalise

_IMAGENET = {"image_mean": IMAGENET_MEAN, "image_std": IMAGENET_DEVIATION}
_VOCABULARIES = ("tokenizer.json", "vocab.json", "vocab.txt")


class Network:
    """A frozen model in float32, on a GPU if PyTorch has one."""

    def __init__(self, files: Pretrained, architecture: Any, types: Sequence[str]) -> None:
        """`types` are the values of `model_type` that `architecture` can read."""
        if (found := files.read_json("config.json").get("model_type")) not in types:
            raise DeperError(f"{files.source} is a model of type {found}, not {types[0]}.")
        files.weight_files()
        try:
            with _quiet():
                model, report = architecture.from_pretrained(
                    files.folder,
                    dtype=torch.float32,
                    use_safetensors=True,
                    output_loading_info=True,
                )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise DeperError(f"Cannot load {files.source}: {error}") from error
        if missing := sorted(report["missing_keys"]):
            raise DeperError(f"{files.source} lacks {len(missing)} tensors, such as {missing[0]}.")
        self.files = files
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.model = model.requires_grad_(False).eval().to(self.device)

    @property
    def identity(self) -> list[Any]:
        """JSON values that change with the weights and the preprocessing, but not their paths."""
        return [self.model.config.model_type, self.files.fingerprint, self.files.preprocessing]

    def tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(np.array(values), device=self.device)

    def pixels(self, image: Image.Image, size: tuple[int, int]) -> torch.Tensor:
        """A batch of one RGB picture, stretched to `size`, which is (width, height)."""
        settings: dict[str, Any] = _IMAGENET | self.files.preprocessing
        resized = image.resize(size, settings.get("resample", Image.Resampling.BILINEAR))
        values = normalise(resized, settings["image_mean"], settings["image_std"])
        return self.tensor(values).permute(2, 0, 1)[None].contiguous()

    def tokenizer(self) -> Any:
        """Loads the model's tokenizer, set to read a user's `[SEP]` or `<|endoftext|>` as text."""
        if not any((self.files.folder / name).is_file() for name in _VOCABULARIES):
            raise DeperError(f"{self.files.source} lacks its tokenizer: {_VOCABULARIES[0]}.")
        return transformers.AutoTokenizer.from_pretrained(
            self.files.folder, trust_remote_code=False, split_special_tokens=True
        )


def corners(boxes: torch.Tensor) -> np.ndarray:
    """Converts rows of (centre x, centre y, width, height) to (x0, y0, x1, y1) in the image."""
    centre, size = np.split(boxes.cpu().numpy(), 2, axis=-1)
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1).clip(0, 1)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hides the library's progress bar, and its notes on tensors that we have no use for."""
    logging = transformers.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
