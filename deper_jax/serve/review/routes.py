"""The routes of the review page."""

import mimetypes
import secrets
from pathlib import Path

import msgspec
from flask import Flask, Response, abort, send_file

from deper_jax.data.images import open_image
from deper_jax.serve.guard import guard
from deper_jax.serve.messages import explain, json_answer, read_json
from deper_jax.serve.photos import as_jpeg
from deper_jax.serve.review.session import ReviewSession

HOST = "127.0.0.1"

_BASE_STYLES = Path(__file__).parents[1] / "study/static/base.css"
_WAIT_SECONDS = 1.0


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    key: str
    text: str = ""


def make_review_app(session: ReviewSession) -> Flask:
    """Returns the application that serves `session` on loopback.

    A picture goes by the hash of its bytes, so that a tab which was left open from another review
    cannot put a text on the wrong one.
    """
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it down as plain text.
    app = Flask(__name__)
    guard(app, HOST, secrets.token_urlsafe())
    app.register_error_handler(Exception, explain)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("review.html")

    @app.get("/base.css")
    def base_styles() -> Response:
        return send_file(_BASE_STYLES)

    @app.get("/pictures/<key>")
    def picture(key: str) -> Response:
        if key not in session.items:
            abort(404, "This review has no such picture.")
        image = open_image(session.items[key].picture.open())
        return Response(as_jpeg(image), mimetype="image/jpeg")

    @app.get("/api/state")
    def state() -> Response:
        return json_answer(session.state())

    @app.get("/api/proposals/<key>")
    def proposal(key: str) -> Response:
        proposals = session.proposals
        made = proposals.get(key, _WAIT_SECONDS)
        persona = {name: getattr(proposals, name) for name in ("learning", "examples", "problem")}
        return json_answer({"proposal": made and made._asdict(), "persona": persona})

    @app.post("/api/accept")
    def accept() -> Response:
        decision = read_json(_Decision)
        written = session.accept(decision.key, decision.text)
        return json_answer(session.state() | {"written": written})

    @app.post("/api/skip")
    def skip() -> Response:
        session.skip(read_json(_Decision).key)
        return json_answer(session.state())

    @app.post("/api/undo")
    def undo() -> Response:
        draft = session.undo()
        return json_answer(session.state() | {"draft": draft})

    @app.post("/api/revisit")
    def revisit() -> Response:
        session.revisit()
        return json_answer(session.state())

    return app
