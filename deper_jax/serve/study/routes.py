"""The routes. docs/serve.md lists them."""

import importlib.resources
import mimetypes
from typing import Any

import msgspec
from flask import Flask, Response, abort

from deper_jax.data.collection.records import Narration, Reason, Side
from deper_jax.serve.guard import guard
from deper_jax.serve.messages import explain, json_answer, read_body, read_json
from deper_jax.serve.photos import MAX_PHOTO_MB
from deper_jax.serve.study.access import Access
from deper_jax.serve.study.user_study import UserStudy


class _Choice(msgspec.Struct, forbid_unknown_fields=True):
    pair: int
    text: Side
    reasons: list[Reason] = []


def make_app(study: UserStudy, host: str) -> Flask:
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it down as plain text.
    app = Flask(__name__)
    guard(app, host, study.roster.server_key)
    access = Access(study.collection, study.roster, host)

    @app.get("/")
    def page() -> Response:
        access.follow_own_link()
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
        return json_answer(study.state(access.subject()))

    @app.post("/api/words")
    def words() -> Response:
        return json_answer({"words": study.listener.words(read_body("recording", 4))})

    @app.post("/api/trials")
    def trials() -> Response:
        fields = read_json(dict[str, Any]) | {"subject": access.subject()}
        return json_answer({"boxes": study.add(msgspec.convert(fields, Narration))})

    @app.post("/api/persona")
    def persona() -> Response:
        return Response(study.persona_file(access.subject()), mimetype="application/octet-stream")

    @app.post("/api/descriptions")
    def descriptions() -> Response:
        return json_answer(study.describe(access.subject(), read_body("photo", MAX_PHOTO_MB)))

    @app.post("/api/comparison")
    def comparison() -> Response:
        study.comparisons.begin(access.subject())
        return state()

    @app.post("/api/choices")
    def choices() -> Response:
        subject, choice = access.subject(), read_json(_Choice)
        study.comparisons.choose(subject, choice.pair, choice.text, choice.reasons)
        return state()

    app.register_error_handler(Exception, explain)
    return app
