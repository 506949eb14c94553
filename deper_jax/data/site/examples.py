"""Picks out of a site's alt texts those that show how its author describes a picture."""

import collections
import logging
import re
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from deper_jax.data.images import ImageError, image_size
from deper_jax.data.site.authorship import fingerprint, generated_fingerprints
from deper_jax.data.site.folder import Site
from deper_jax.data.site.page import SitePage, plain_line
from deper_jax.data.site.pictures import SitePicture
from deper_jax.data.site.templates import TEMPLATE_SYNTAX
from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

MOST_SITE_EXAMPLES = 200

_SMALLEST_SIDE = 24
_BOILERPLATE = 3  # A text that so many different pictures share describes none of them.
_FILLER = frozenset(
    """a an the my of here this goes some your enter alt alternative text title description
    describe image images img picture pic photo photograph graphic figure fig screenshot screen shot
    capture thumbnail thumb preview banner header hero cover featured logo icon avatar badge
    placeholder untitled unknown undefined null none todo tbd fixme blank spacer pasted copy at am
    pm whatsapp link click
    bild foto imagen imagem immagine afbeelding 图片 图像 截图 画像 изображение""".split()  # noqa: SIM905
)
_NOT_WRITTEN = re.compile(
    r"\.(jpe?g|png|gif|webp|avif|svg|heic|tiff?|bmp)$|^(https?:)?//"
    r"|^(img|dsc[nf]?|pxl|dji|p)[ _-]?\d{3}"
    r"|^(?=.*(_|\d|-.*-))[!-~]+$|^(\S+ ){1,2}(logo|icon|badge|avatar)$|automatically generated"
    r"|ai-generated content|^no (alt text|photo description)|^this image has an empty alt",
    re.IGNORECASE,
)


def author_examples(site: Site, subject: str = "") -> list[Trial]:
    """One trial for each picture with a real description, drawn evenly from the whole site.

    The log says how many alt texts were passed over, and why.
    """
    generated, passed_over = generated_fingerprints(), collections.Counter[str]()
    found: dict[str, dict[str, SitePicture]] = collections.defaultdict(dict)
    for path in site.pages:
        try:
            page = SitePage.read(path)
        except DeperError as error:
            log.warning("%s", error)
            continue
        for image in page.images:
            if not (text := plain_line(image.alt or "")):
                continue
            if fingerprint(text) in generated:
                passed_over["written by `deper alt`"] += 1
            elif is_junk(text, next(iter(image.addresses), "")):
                passed_over["file names, labels or placeholders"] += 1
            else:
                try:
                    picture = site.finder.find(page, image)
                    found[text][picture.key] = picture
                except ImageError:
                    passed_over["on remote, missing or SVG pictures"] += 1
    trials = _trials(found, subject, passed_over)
    reasons = ", ".join(f"{count} {why}" for why, count in passed_over.most_common())
    log.info(
        "%d page(s) give %d example(s).%s",
        *(len(site.pages), len(trials), f" Alt texts passed over: {reasons}." * bool(reasons)),
    )
    return trials


def is_junk(text: str, address: str) -> bool:
    """Whether an alt text is a file's name, a label or an editor's placeholder."""
    name = PurePosixPath(unquote(re.split("[?#]", address[:1000])[0])).stem
    words = _words(text)
    return (
        set(words) <= _FILLER
        or words == _words(re.sub(r"-(\d+x\d+|scaled)$", "", name))
        or bool(_NOT_WRITTEN.search(text) or TEMPLATE_SYNTAX.search(text))
    )


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


def _trials(
    found: dict[str, dict[str, SitePicture]], subject: str, passed_over: collections.Counter[str]
) -> list[Trial]:
    by_picture: dict[str, tuple[str, SitePicture]] = {}
    for text in sorted(found, key=len):  # Of one picture's texts, the longest is taken.
        if len(found[text]) >= _BOILERPLATE:
            passed_over["shared by several pictures"] += len(found[text])
        else:
            key = min(found[text])
            by_picture[key] = text, found[text][key]
    trials: list[Trial] = []
    for key, (text, picture) in sorted(by_picture.items()):
        image: Any = picture.open()
        try:
            if len(trials) == MOST_SITE_EXAMPLES:
                passed_over[f"beyond the first {MOST_SITE_EXAMPLES}"] += 1
            elif min(image_size(image)) < _SMALLEST_SIDE:
                passed_over["on icons"] += 1
            else:
                trials.append(Trial(image=image, description=text, subject=subject, name=key))
        except ImageError:
            passed_over["on pictures that cannot be opened"] += 1
    return trials
