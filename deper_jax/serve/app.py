"""The routes. docs/serve.md lists them."""

import importlib.resources
import logging
import mimetypes
from typing import Any, TypeVar

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from deper_jax.data.collection.folder import subject_id
from deper_jax.data.collection.records import Narration, Reason, Side
from deper_jax.errors import DeperError
from deper_jax.serve.guard import guard
from deper_jax.serve.study.user_study import UserStudy

log = logging.getLogger(__name__)

_MAX_MB = {"photo": 25, "recording": 4, "request": 5}

Message = TypeVar("Message")


class _Choice(msgspec.Struct, forbid_unknown_fields=True):
    pair: int
    text: Side
    reasons: list[Reason] = []


def make_app(study: UserStudy, host: str) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it down as plain text.
    app = Flask(__name__)
    guard(app, host)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("page.html")

    @app.get("/static/report.css")
    def report_style() -> Response:
        style = importlib.resources.files("deper_jax.report") / "templates" / "report.css"
        return Response(style.read_bytes(), mimetype="text/css")

    @app.get("/pictures/<int:number>")
    def picture(number: int) -> Response:
        if number >= len(study.collection.plan.pictures):
            abort(404, f"This study has no picture {number}.")
        return Response(study.picture(number), mimetype="image/jpeg")

    @app.get("/api/state")
    def state() -> Response:
        return _json(study.state(_subject()))

    @app.post("/api/words")
    def words() -> Response:
        return _json({"words": study.listener.words(_body("recording"))})

    @app.post("/api/trials")
    def trials() -> Response:
        fields = _decoded(dict[str, Any]) | {"subject": _subject()}
        return _json({"boxes": study.add(msgspec.convert(fields, Narration))})

    @app.post("/api/persona")
    def persona() -> Response:
        return Response(study.persona_file(_subject()), mimetype="application/octet-stream")

    @app.post("/api/descriptions")
    def descriptions() -> Response:
        return _json(study.describe(_subject(), _body("photo")))

    @app.post("/api/comparison")
    def comparison() -> Response:
        study.comparisons.begin(_subject())
        return state()

    @app.post("/api/choices")
    def choices() -> Response:
        choice = _decoded(_Choice)
        study.comparisons.choose(_subject(), choice.pair, choice.text, choice.reasons)
        return state()

    app.register_error_handler(Exception, _explain)
    return app


def _subject() -> str:
    return subject_id(request.args.get("subject", ""))


def _body(kind: str) -> bytes:
    if (request.content_length or 0) > _MAX_MB[kind] * 10**6:
        abort(413, f"The {kind} is over the limit of {_MAX_MB[kind]} MB.")
    return request.get_data()


def _decoded(kind: type[Message]) -> Message:
    try:
        return msgspec.json.decode(_body("request"), type=kind)
    except (UnicodeError, RecursionError) as error:
        raise msgspec.DecodeError(error) from error


def _json(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def _explain(error: Exception) -> Response:
    match error:
        case HTTPException():
            return _json({"error": error.description}, error.code or 500)
        case DeperError():
            return _json({"error": str(error)}, 400)
        case msgspec.DecodeError():
            return _json({"error": f"The request cannot be read: {error}."}, 400)
    log.error("%s failed: %s", request.path, error, exc_info=not isinstance(error, OSError))
    return _json({"error": f"The server failed: {error}"}, 500)
