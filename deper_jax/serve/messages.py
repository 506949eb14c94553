"""Reads the body of a request within a limit, and writes answers and refusals as JSON."""

import logging
from typing import Any, TypeVar

import msgspec
from flask import Response, abort, request
from werkzeug.exceptions import HTTPException

from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

_MAX_JSON_MB = 5

Message = TypeVar("Message")


def read_body(noun: str, max_mb: int) -> bytes:
    """Returns the body of the current request. `noun` is what a refusal calls it."""
    if (request.content_length or 0) > max_mb * 10**6:
        abort(413, f"The {noun} is over the limit of {max_mb} MB.")
    return request.get_data()


def read_json(kind: type[Message]) -> Message:
    """Returns the body of the current request, checked against the type `kind`."""
    try:
        return msgspec.json.decode(read_body("request", _MAX_JSON_MB), type=kind)
    except (UnicodeError, RecursionError) as error:
        raise msgspec.DecodeError(error) from error


def json_answer(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def explain(error: Exception) -> Response:
    """Turns any failure into its cause: as text for a page that is opened, and else as JSON."""
    match error:
        case HTTPException():
            message, status = error.description, error.code or 500
        case DeperError():
            message, status = str(error), 400
        case msgspec.DecodeError():
            message, status = f"The request cannot be read: {error}.", 400
        case _:
            log.error("%s failed: %s", request.path, error, exc_info=not isinstance(error, OSError))
            message, status = f"The server failed: {error}", 500
    if request.accept_mimetypes.best == "text/html":
        return Response(message, status, mimetype="text/plain")
    return json_answer({"error": message}, status)
