"""A pretrained model's files, found by hub name or in a folder."""

import contextlib
import dataclasses
import functools
import json
import os
import re
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from deper_jax.data import bucket, copies, files
from deper_jax.errors import DeperError

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")
_SETTINGS = ["*.json", "*.jinja", "merges.txt"]
_PATTERNS = [*_SETTINGS, "*.safetensors"]

# Without PyTorch, `transformers` announces that it has no models. We take none from it.
os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")


class AccessError(DeperError):
    """The hub refuses a model to this user."""


@dataclasses.dataclass(frozen=True)
class Pretrained:
    """The local folder that holds a pretrained model's files.

    `source` finds the same files again: an absolute path or address, or `owner/name@commit`.
    """

    source: str
    folder: Path

    @classmethod
    def find(cls, name: "str | os.PathLike[str] | Pretrained") -> "Pretrained":
        """Finds a model by its folder, by `owner/name` or by `owner/name@revision`.

        It downloads only what is missing.
        """
        if isinstance(name, Pretrained):
            return name
        name = os.fspath(name)
        in_bucket = bucket.is_remote(name)
        folder = copies.local_copy(name)
        if folder.is_dir():
            if not (folder / "config.json").is_file():
                raise DeperError(f"{name} is not a model's folder: it has no config.json.")
            return cls(name if in_bucket else str(folder), folder)
        if not _HUB_NAME.fullmatch(name):
            raise DeperError(f"The model {name} is neither a folder nor a hub name (owner/name).")
        repository, _, revision = name.partition("@")
        folder = download(repository, revision or None)
        return cls(f"{repository}@{folder.name}", folder)

    @functools.cached_property
    def config(self) -> Any:
        """config.json, as `transformers` reads it: defaults filled in, older layouts updated."""

        def read() -> dict[str, Any]:
            from transformers import AutoConfig

            try:
                config = AutoConfig.from_pretrained(self.folder, trust_remote_code=False)
            except (OSError, ValueError) as error:
                raise DeperError(f"Cannot read {self.folder / 'config.json'}: {error}") from error
            return json.loads(config.to_json_string(use_diff=False))

        return _with_attributes(self.remembered("config", read))

    def remembered(self, question: object, ask_transformers: Callable[[], Any]) -> Any:
        """What `transformers` makes of the folder, as JSON. Importing it takes seconds.

        The answer is cached for as long as the folder's settings and that library stay the same.
        """
        note = files.cache_dir("settings", files.digest(self._settings_digest, question))
        with contextlib.suppress(OSError, ValueError):  # Absent, or cut short.
            return json.loads(note.read_bytes())
        answer = ask_transformers()
        with contextlib.suppress(OSError):
            files.write_atomically(note, json.dumps(answer))
        return answer

    @functools.cached_property
    def _settings_digest(self) -> str:
        paths = sorted(path for pattern in _SETTINGS for path in self.folder.glob(pattern))
        contents = [(path.name, files.file_digest(path)) for path in paths]
        return files.digest(metadata.version("transformers"), contents)

    @functools.cached_property
    def preprocessing(self) -> dict[str, Any]:
        """The image processor's settings, from either of the files that may hold them."""
        nested = self.read_json("processor_config.json").get("image_processor")
        return nested or self.read_json("preprocessor_config.json")

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the weights' bytes, which does not depend on where they lie."""
        return files.digest(*(files.file_digest(path) for path in self.weight_files()))[:16]

    def read_json(self, name: str) -> dict[str, Any]:
        """A JSON file of the folder, or nothing where it is absent."""
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise DeperError(f"{path} is not valid JSON: {error}") from error

    def weight_files(self) -> list[Path]:
        """Returns the model's safetensors files, and refuses a folder that lacks any."""
        whole = (self.folder / "model.safetensors").is_file()  # It wins over a leftover index.
        index = {} if whole else self.read_json("model.safetensors.index.json")
        names = sorted(set(index["weight_map"].values())) if index else ["model.safetensors"]
        if missing := [name for name in names if not (self.folder / name).is_file()]:
            raise DeperError(
                f"{self.source} lacks its weights: {', '.join(missing)}. "
                "They are read from safetensors files only."
            )
        return [self.folder / name for name in names]


def _with_attributes(config: dict[str, Any]) -> SimpleNamespace:
    parts = {k: v for k, v in config.items() if k.endswith("_config") and isinstance(v, dict)}
    return SimpleNamespace(**config | {key: _with_attributes(part) for key, part in parts.items()})


def is_hub_name(name: object) -> bool:
    """Whether this is `owner/name` or `owner/name@revision`, and not plainly a path.

    It is a path if it exists, if it ends like a file, or if its owner is `runs` or a folder here.
    """
    if not isinstance(name, str) or not _HUB_NAME.fullmatch(name) or Path(name).exists():
        return False
    owner, is_file = Path(name).parent, name.endswith((".json", ".safetensors"))
    return "@" in name or not (is_file or owner.name == "runs" or owner.is_dir())


def download(repository: str, revision: str | None, only_with: str = "") -> Path:
    """Returns the folder of a model on the hub, which is asked only the first time.

    Of a model that lacks the file `only_with`, nothing is fetched.
    """
    # A download that was cut off leaves a snapshot that looks whole, so finished ones are noted.
    finished = files.cache_dir("downloads", files.digest(repository, revision))
    with contextlib.suppress(OSError, ValueError):
        folder = Path(finished.read_text(encoding="utf-8"))
        if folder.is_absolute() and (folder / "config.json").is_file():
            return folder
    from huggingface_hub import snapshot_download

    fetch = functools.partial(
        snapshot_download, repository, revision=revision, allow_patterns=_PATTERNS
    )
    try:
        if only_with and not Path(first := fetch(allow_patterns=[only_with]), only_with).exists():
            return Path(first)
        folder = Path(fetch())
    except Exception as error:  # The hub's client passes on whatever its HTTP library raises.
        if _is_refusal(error):
            raise AccessError(
                f"The hub refused {repository}: it is gated or private, or the name is wrong. "
                f"Ask for access at https://huggingface.co/{repository}, "
                "then sign in with `hf auth login` or set HF_TOKEN."
            ) from error
        reason = str(error).strip().partition("\n")[0]
        raise DeperError(
            f"{repository} is not a folder here, and the hub did not give it ({reason}). "
            "Check the name and the connection, or give a folder that holds the model."
        ) from error
    for name in {revision, folder.name}:
        note = files.cache_dir("downloads", files.digest(repository, name))
        with contextlib.suppress(OSError):  # Without the note, the hub is asked again.
            files.write_atomically(note, str(folder))
    return folder


def _is_refusal(error: BaseException | None) -> bool:
    """The client reports some refusals as a missing file, with the response as the cause."""
    from huggingface_hub.errors import GatedRepoError

    if error is None:
        return False
    status = getattr(getattr(error, "response", None), "status_code", None)
    return isinstance(error, GatedRepoError) or status in (401, 403) or _is_refusal(error.__cause__)
