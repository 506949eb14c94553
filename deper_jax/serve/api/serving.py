"""Loads personas and their model, and answers for them: all that `deper serve --api` does."""

import contextlib
import logging
import os
import re
import secrets
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from deper_jax.data.text.description import check_max_chars
from deper_jax.deper.personalizer import Personalizer
from deper_jax.errors import DeperError
from deper_jax.serve.api.batcher import Batcher
from deper_jax.serve.api.connections import answering
from deper_jax.serve.api.routes import make_api
from deper_jax.serve.guard import is_loopback
from deper_jax.serve.server import answering_ctrl_c, link, listen
from deper_jax.storage.persona import Persona

log = logging.getLogger(__name__)

_KEY_VARIABLE = "DEPER_API_KEY"
_BEARER_TOKEN = re.compile(r"[!-<>-~]+=*")

_Path = str | os.PathLike[str]


def serve_api(
    personas: Sequence[_Path] | _Path = (),
    *,
    model: _Path | None = None,
    max_chars: int | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    on_ready: Callable[[str, str | None], object] = print,
) -> None:
    """Answers OpenAI's chat-completions protocol until Ctrl+C, as docs/chat-api.md describes.

    Args:
        personas: Persona files, each of which is a model under its file's stem. Without any, the
            one model is "average".
        model: A trained run. By default it is the starter model.
        on_ready: Given the base URL once the model has loaded, and the key if one was made up.
            That happens beyond loopback, unless `$DEPER_API_KEY` holds one.
    """
    check_max_chars(max_chars)
    named = _by_stem([personas] if isinstance(personas, str | os.PathLike) else personas)
    given = os.environ.get(_KEY_VARIABLE, "").strip()
    if given and not _BEARER_TOKEN.fullmatch(given):
        raise DeperError(f"${_KEY_VARIABLE} cannot be sent as a key. Use ASCII letters and digits.")
    made_up = None if given or is_loopback(host) else f"sk-{secrets.token_urlsafe(24)}"
    models: dict[str, Persona | None] = {**named} or {"average": None}
    batcher = Batcher(max_chars)
    app = make_api(models, batcher, host, given or made_up)
    with answering_ctrl_c(), listen(host, port) as listening:
        port = listening.getsockname()[1]
        with answering(app, listening), contextlib.closing(batcher):
            log.info("Listening on port %d. Loading the model; pictures wait until then.", port)
            personalizer = Personalizer.load(model, personas=list(named.values()))
            log.info("Compiling the model. On a CPU, the first start takes about a minute.")
            personalizer.warm_up(list(models.values()), max_chars=max_chars)
            batcher.start(personalizer)
            log.info("Models: %s", ", ".join(models))
            with contextlib.suppress(KeyboardInterrupt):
                on_ready(link(host, port, "", "/v1").partition("?")[0], made_up)
                while True:
                    time.sleep(1)


def _by_stem(files: Sequence[_Path]) -> dict[str, Persona]:
    paths: dict[str, _Path] = {}
    for file in files:
        name = Path(file).stem.encode(errors="replace").decode()
        if Path(other := paths.setdefault(name, file)).resolve() != Path(file).resolve():
            raise DeperError(f"{other} and {file} would both be the model {name}. Rename one.")
    return {name: Persona.load(path) for name, path in paths.items()}
