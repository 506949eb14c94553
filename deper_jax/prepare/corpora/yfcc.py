"""YFCC100M in CSMN's split: Flickr users' own titles and descriptions, without attention."""

import collections
import html
import mmap
import re
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from deper_jax.data.files import digest
from deper_jax.data.study.writer import StudyWriter
from deper_jax.errors import DeperError
from deper_jax.prepare.corpora.reading import encoding_of, in_batches, stamps, unreadable
from deper_jax.prepare.paths import AnyPath, local_path, local_paths
from deper_jax.prepare.review import PreparedStudy, review

_LAYOUT = "CSMN's yfcc-caption-train.json and yfcc-caption-test.json map each user to their posts."
_VALIDATE_ONE_IN = 50
_BREAK = re.compile(r"</?(?:br|p|div|li|blockquote)\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-z][^<>]*>", re.IGNORECASE)
_LINK = re.compile(r"\b(?:https?://|www\.)\S+", re.IGNORECASE)


class _Post(msgspec.Struct):
    url: str = msgspec.field(name="page url")
    title: str | list[str] | None = None
    description: str | list[str] | None = None


class _User(NamedTuple):
    """One user's posts, which are not parsed yet. `row` is the first one's number in the file."""

    file: Path
    row: int
    name: str
    posts: list[msgspec.Raw]


def prepare_yfcc(
    sources: AnyPath | Sequence[AnyPath],
    out: AnyPath,
    *,
    images: AnyPath | None = None,
    support: int = 5,
) -> PreparedStudy:
    """Makes a study with a trial for each post.

    Args:
        sources: yfcc-caption-train.json and yfcc-caption-test.json, or their folder.
        out: The study's folder.
        images: The folder of pictures, if it is not images/ beside those files.
        support: How many posts of each test user enrol them.
    """
    if support < 1:
        raise DeperError(f"--support is {support}, but a persona needs at least one post.")
    files, out = _find_files(local_paths(sources)), local_path(out)
    images = local_path(images or _images_beside(files[0]))
    users = [user for file in files for user in _read_users(file)]
    seen = {user.name for user in users if not _is_test(user.file)}
    has_split = len(set(map(_is_test, files))) == 2
    columns = ("split",) if has_split else ()
    counts = collections.Counter[str]()
    with StudyWriter(
        out, images, kind="yfcc", sources=files, columns=columns, identity=[stamps(files), support]
    ) as writer:
        for batch in in_batches(users, writer, counts, size=100, total=len(users), unit="user"):
            for user in batch:
                posts = _read_posts(user, writer)
                usable = {i for _, i, text in posts if text and writer.images.match(i).name}
                splits = _splits(usable, _is_test(user.file), 0 if user.name in seen else support)
                for row, image, text in posts:
                    split = splits.get(image)
                    writer.add(user.name, image, text, origin=(user.file, row), split=split)
    return review(out)


def caption(title: str, description: str) -> str:
    """Chooses a post's text as CSMN does.

    That is the title, unless only the description has 3 to 20 words.
    """
    texts = [_plain(title), _plain(description)]
    for text in texts:
        if 3 <= sum(any(map(str.isalpha, word)) for word in text.split()) <= 20:
            return text
    return texts[0]


def _plain(encoded: str) -> str:
    text = _TAG.sub("", _BREAK.sub(" ", urllib.parse.unquote_plus(encoded)))
    return " ".join(_LINK.sub(" ", html.unescape(text)).split())


def _splits(images: set[str], is_test: bool, support: int) -> dict[str, str]:
    """Splits one user's posts. A test user with two or more keeps at least one for testing."""
    shuffled = sorted(images, key=digest)
    if is_test:
        chosen = shuffled[: min(support, max(1, len(shuffled) - 1))]
        return dict.fromkeys(shuffled, "test") | dict.fromkeys(chosen, "support")
    chosen = shuffled[: round(len(shuffled) / _VALIDATE_ONE_IN)]
    return dict.fromkeys(shuffled, "train") | dict.fromkeys(chosen, "val")


def _read_posts(user: _User, writer: StudyWriter) -> list[tuple[int, str, str]]:
    """Returns the number, image and caption of each post that can be read."""
    posts = []
    for row, raw in enumerate(user.posts, user.row):
        try:
            post = msgspec.json.decode(raw, type=_Post)
        except (UnicodeError, msgspec.DecodeError) as error:
            writer.exclude(user.file, row, str(unreadable(error)))
            continue
        texts = (
            " ".join(t) if isinstance(t, list) else t or "" for t in (post.title, post.description)
        )
        post_id = post.url.strip().rstrip("/").rpartition("/")[2]
        posts.append((row, f"{user.name}_{post_id}", caption(*texts)))
    return posts


def _read_users(file: Path) -> list[_User]:
    """Reads a file's users. The file is mapped into memory, and posts are only located in it."""
    try:
        content: mmap.mmap | str
        if (encoding := encoding_of(file)) == "utf-8":
            with file.open("rb") as stream:
                content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        else:
            content = file.read_text(encoding)
        by_user = msgspec.json.decode(content, type=dict[str, list[msgspec.Raw]])
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise DeperError(f"{file}: {unreadable(error)}. {_LAYOUT}") from None
    users, row = [], 1
    for name, posts in by_user.items():
        users.append(_User(file, row, name, posts))
        row += len(posts)
    return users


def _find_files(sources: Sequence[Path]) -> list[Path]:
    files: list[Path] = []
    for source in sources:
        if not source.exists():
            raise DeperError(f"{source}: no such file or folder.")
        patterns = ("yfcc-caption-*.json", "json/yfcc-caption-*.json")
        found = [f for p in patterns for f in source.glob(p)] if source.is_dir() else [source]
        if not found:
            raise DeperError(f"{source} holds no yfcc-caption-*.json. {_LAYOUT}")
        files += found
    return sorted(set(files), key=lambda file: (_is_test(file), file))


def _is_test(file: Path) -> bool:
    return bool(re.search("(?<![a-z])test", file.name.lower()))


def _images_beside(file: Path) -> Path:
    for folder in file.absolute().parents[:2]:
        if (folder / "images").is_dir():
            return folder / "images"
    raise DeperError(f"There is no images/ beside {file}. Give --images the pictures' folder.")
