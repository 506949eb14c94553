"""The routes /v1/models and /v1/chat/completions."""

import logging
import time
from collections.abc import Mapping

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound

from deper_jax.data.images import ImageError
from deper_jax.errors import DeperError, first_few
from deper_jax.models.vlm.generation import MAX_TOKENS
from deper_jax.serve.api.answers import completion, error_body, events
from deper_jax.serve.api.batcher import Batcher, PhotoOrder, Sampling
from deper_jax.serve.api.questions import ApiError, Question, read_question
from deper_jax.serve.guard import guard, is_held
from deper_jax.serve.messages import json_answer
from deper_jax.storage.persona import Persona

log = logging.getLogger(__name__)

_RETRY_SECONDS = 10
_COLDEST = 1e-4  # Below this, sampling is greedy, and dividing by the temperature overflows.


def make_api(
    personas: Mapping[str, Persona | None], batcher: Batcher, host: str, key: str | None
) -> Flask:
    """Each persona is a model. With a `key`, no request is answered that does not bring it."""
    app, started = Flask(__name__, static_folder=None), int(time.time())

    @app.before_request
    def authenticate() -> None:
        if key and not is_held(key):
            message = "This server needs its key, as the header Authorization: Bearer KEY."
            raise ApiError(401, message, code="invalid_api_key")

    # With a key, any name may lead here, as it does through a proxy.
    guard(app, "0.0.0.0" if key else host, key or "")
    app.register_error_handler(Exception, _refusal)

    def card(name: str) -> dict[str, object]:
        if name not in personas:
            known = first_few(list(personas), 20)
            message = f"There is no model {name[:100]!r}. The personas here are: {known}."
            raise ApiError(404, message, param="model", code="model_not_found")
        return {"id": name, "object": "model", "created": started, "owned_by": "deper-jax"}

    @app.get("/v1/models", strict_slashes=False)
    def list_models() -> Response:
        return json_answer({"object": "list", "data": list(map(card, personas))})

    @app.get("/v1/models/<name>")
    def retrieve_model(name: str) -> Response:
        return json_answer(card(name))

    @app.post("/v1/chat/completions", strict_slashes=False)
    def complete() -> Response:
        question = read_question(request.get_data(cache=False))
        card(question.model)
        sampling, wanted = _sampling(question), question.n or 1
        distinct = wanted if sampling.temperature else 1
        hung_up = request.environ.get("waitress.client_disconnected", bool)
        order = PhotoOrder(
            question.photo(), [personas[question.model]] * distinct, sampling, hung_up
        )
        question.messages.clear()  # So that the picture waits in memory only once.
        whole = completion(question, batcher.describe(order) * (wanted // distinct))
        if question.stream:
            return Response(events(question, whole), mimetype="text/event-stream")
        return json_answer(whole)

    return app


def _sampling(question: Question) -> Sampling:
    limit = question.max_completion_tokens or question.max_tokens
    limit = limit and min(limit, MAX_TOKENS)
    if (temperature := question.temperature or 0.0) < _COLDEST:
        return Sampling(limit, 0.0, None)
    return Sampling(limit, temperature, None if question.seed is None else question.seed % 2**32)


def _refusal(error: Exception) -> Response:
    headers = {}
    match error:
        case ApiError():
            refusal = error
        case ImageError():
            message = f"The picture cannot be described: {error.problem}."
            refusal = ApiError(400, message, param="messages", code="invalid_image")
        case NotFound():
            message = "The routes here are /v1/models and /v1/chat/completions."
            refusal = ApiError(404, message, code="unknown_url")
        case MethodNotAllowed():
            headers["Allow"] = ", ".join(sorted(error.valid_methods or ()))
            refusal = ApiError(405, f"This route takes {headers['Allow']}, not {request.method}.")
        case HTTPException():
            refusal = ApiError(error.code or 500, error.description or error.name)
        case _:
            log.error("A request failed: %s", error, exc_info=not isinstance(error, DeperError))
            refusal = ApiError(500, "The server failed. Its log has the cause.")
    if refusal.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if refusal.status == 429:
        headers["Retry-After"] = str(_RETRY_SECONDS)
    response = json_answer(error_body(refusal), refusal.status)
    response.headers.update(headers)
    return response
