"""The routes of the study's two pages. docs/serve.md lists them."""

import mimetypes
from typing import Any

import msgspec
from flask import Flask, Response, abort, request

from deper_jax.data.collection.records import Box, Narration, Reason, Side
from deper_jax.serve.guard import guard
from deper_jax.serve.messages import explain, json_answer, read_body, read_json
from deper_jax.serve.photos import MAX_PHOTO_MB, as_jpeg, open_upload
from deper_jax.serve.study.access import Access, named_subject
from deper_jax.serve.study.user_study import UserStudy

_MAX_RECORDING_MB = 4


class _Choice(msgspec.Struct, forbid_unknown_fields=True):
    pair: int
    text: Side
    reasons: list[Reason] = []


class _Correction(msgspec.Struct, forbid_unknown_fields=True):
    image: str
    description: str
    removed: list[Box] = []


def make_app(study: UserStudy, host: str) -> Flask:
    """Returns the application that serves `study` from a socket on `host`."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it down as plain text.
    app = Flask(__name__)
    guard(app, host, study.participants.server_key)
    app.register_error_handler(Exception, explain)
    access = Access(study.collection, study.participants, host)
    for add_routes in (_pages, _people, _collecting, _comparing, _trying, _experimenting):
        add_routes(app, study, access)
    return app


def _pages(app: Flask, study: UserStudy, access: Access) -> None:
    @app.get("/")
    def page() -> Response:
        access.follow_own_link()
        return app.send_static_file("page.html")

    @app.get("/api/plan")
    def plan() -> Response:
        return json_answer({"has_comparisons": study.collection.plan.has_comparisons})

    @app.get("/pictures/<int:number>")
    def picture(number: int) -> Response:
        if number >= len(study.collection.plan.pictures):
            abort(404, f"This study has no picture {number}.")
        return Response(study.picture(number), mimetype="image/jpeg")


def _people(app: Flask, study: UserStudy, access: Access) -> None:
    @app.post("/api/participants")
    def join() -> Response:
        return json_answer(access.join())

    @app.get("/api/state")
    def state() -> Response:
        return _state(study, access, access.subject())

    @app.delete("/api/session")
    def sign_out() -> Response:
        access.sign_out()
        return json_answer({})

    @app.delete("/api/state")
    def withdraw_everything() -> Response:
        access.sign_out()
        study.remove(access.subject())
        return json_answer({})


def _collecting(app: Flask, study: UserStudy, access: Access) -> None:
    def narration() -> Narration:
        subject = access.subject()
        return msgspec.convert(read_json(dict[str, Any]) | {"subject": subject}, Narration)

    @app.post("/api/words")
    def words() -> Response:
        sound = read_body("recording", _MAX_RECORDING_MB)
        return json_answer({"words": study.dictation.words(sound)})

    @app.post("/api/boxes")
    def boxes() -> Response:
        timed = study.boxes(narration())
        return json_answer({"boxes": [msgspec.structs.asdict(b) | {"start": t} for t, b in timed]})

    @app.post("/api/trials")
    def add() -> Response:
        return json_answer({"boxes": study.add(narration())})

    @app.put("/api/trials")
    def correct() -> Response:
        subject, correction = access.subject(), read_json(_Correction)
        study.correct(subject, correction.image, correction.description, correction.removed)
        return _state(study, access, subject)

    @app.delete("/api/trials")
    def withdraw() -> Response:
        study.withdraw(subject := access.subject(), request.args.get("image", ""))
        return _state(study, access, subject)


def _comparing(app: Flask, study: UserStudy, access: Access) -> None:
    @app.post("/api/comparison")
    def begin() -> Response:
        study.comparisons.begin(subject := access.subject())
        return _state(study, access, subject)

    @app.post("/api/choices")
    def choose() -> Response:
        subject, choice = access.subject(), read_json(_Choice)
        study.comparisons.choose(subject, choice.pair, choice.text, choice.reasons)
        return _state(study, access, subject)

    @app.get("/api/table")
    def table() -> Response:
        return Response(study.comparisons.table(access.subject()).as_csv(), mimetype="text/csv")


def _trying(app: Flask, study: UserStudy, access: Access) -> None:
    @app.post("/api/persona")
    def persona() -> Response:
        return Response(study.persona_file(access.subject()), mimetype="application/octet-stream")

    @app.post("/api/descriptions")
    def descriptions() -> Response:
        return json_answer(study.describe(access.subject(), read_body("photo", MAX_PHOTO_MB)))

    @app.post("/api/previews")
    def preview() -> Response:
        photo = open_upload(read_body("photo", MAX_PHOTO_MB))
        return Response(as_jpeg(photo), mimetype="image/jpeg")


def _experimenting(app: Flask, study: UserStudy, access: Access) -> None:
    @app.before_request
    def keep_participants_out() -> None:
        if request.path.startswith(("/experimenter", "/api/experimenter/")):
            access.require_experimenter()

    @app.get("/experimenter")
    def experimenter_page() -> Response:
        return app.send_static_file("experimenter.html")

    @app.get("/api/experimenter/overview")
    def overview() -> Response:
        with study.collection.lock:
            overview = study.overview()
            for person in overview["people"]:
                person["link"] = access.own_link(person["subject"])
        return json_answer(overview | {"invitation": access.invitation()})

    @app.get("/api/experimenter/table")
    def experimenter_table() -> Response:
        return Response(study.comparisons.table().as_csv(), mimetype="text/csv")

    @app.delete("/api/experimenter/participants")
    def remove() -> Response:
        study.remove(named_subject())
        return json_answer({})


def _state(study: UserStudy, access: Access, subject: str) -> Response:
    return json_answer(study.state(subject) | {"link": access.own_link(subject)})
