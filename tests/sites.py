"""Small sites, and a stand-in for the model that names each picture by its shade."""

import contextlib
import threading

from PIL import Image

from deper_jax.data.images import ImageError, open_image
from deper_jax.data.site.authorship import KeptEdits
from deper_jax.data.site.folder import Site
from deper_jax.data.text.description import Description
from deper_jax.serve.review.proposals import Proposals
from deper_jax.serve.review.routes import make_review_app
from deper_jax.serve.review.session import ReviewSession, review_items


def make_site(folder, files):
    """A number makes a grey picture of that shade, and anything else is the file's content."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            Image.new("RGB", (32, 32), (content,) * 3).save(path, "PNG")
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def shade(picture):
    return open_image(picture).getpixel((0, 0))[0]


class ShadeDescriber:
    """`meanwhile` is called with the number of pictures so far, while each is being described."""

    def __init__(self):
        self.seen, self.meanwhile = [], lambda count: None

    def describe_each(self, images, personas, max_chars=None):
        for image in images:
            try:
                self.seen.append(shade(image))
            except ImageError as error:
                yield error
            else:
                self.meanwhile(len(self.seen))
                yield [Description(f"Shade {self.seen[-1]}")]


class ShadeLearner:
    """Its texts tell how many edits it has learned from. It waits while `may_work` is cleared."""

    def __init__(self, edits):
        self.edits, self.count, self.may_work = edits, 0, threading.Event()
        self.may_work.set()

    def learn(self):
        self.count = len(self.edits.trials())
        return self.count

    def propose(self, picture):
        self.may_work.wait()
        return f"Shade {shade(picture)} after {self.count}"


@contextlib.contextmanager
def reviewing(folder):
    """Gives the review's application, and its stand-in for the model."""
    site, edits = Site(folder), KeptEdits(folder)
    with contextlib.closing(Proposals(learner := ShadeLearner(edits))) as proposals:
        try:
            yield (
                make_review_app(ReviewSession(site, *review_items(site), proposals, edits)),
                learner,
            )
        finally:
            learner.may_work.set()
