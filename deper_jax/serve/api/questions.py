"""Reads a chat-completions request: its picture, and how that is to be described."""

import base64
import binascii
import itertools
import re
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec

MAX_CHOICES = 8

_DATA_URL = re.compile(r"\s*data:[^,]{0,200};base64,", re.IGNORECASE)
_Count = Annotated[int, msgspec.Meta(ge=1)]


class ApiError(Exception):
    """A request that is refused. `param` names the field at fault, and `code` the kind of fault."""

    def __init__(
        self, status: int, message: str, *, param: str | None = None, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code


class _ImageUrl(msgspec.Struct):
    url: str


class _ContentPart(msgspec.Struct):
    type: str
    image_url: _ImageUrl | str | None = None


class _ChatMessage(msgspec.Struct):
    role: str
    content: list[_ContentPart] | str | None = None


class _StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class _ResponseFormat(msgspec.Struct):
    type: str = "text"


class Question(msgspec.Struct):
    """The fields of a request that bear on its answer. The protocol lets a null stand for none."""

    model: str
    messages: list[_ChatMessage]
    max_tokens: _Count | None = None
    max_completion_tokens: _Count | None = None
    temperature: Annotated[float, msgspec.Meta(ge=0, le=2)] | None = None
    seed: int | None = None
    n: Annotated[int, msgspec.Meta(ge=1, le=MAX_CHOICES)] | None = None
    stop: Annotated[list[str], msgspec.Meta(max_length=16)] | str | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    response_format: _ResponseFormat | None = None
    logprobs: bool | None = None
    tool_choice: Any = None

    @property
    def stops(self) -> list[str]:
        return list(filter(None, [self.stop] if isinstance(self.stop, str) else self.stop or ()))

    def photo(self) -> bytes:
        """The one picture that was sent since the last answer. Earlier ones are history."""
        turn = itertools.takewhile(lambda each: each.role != "assistant", self._latest_first())
        parts = (part for each in turn if isinstance(each.content, list) for part in each.content)
        urls = [part.image_url for part in parts if part.image_url is not None]
        if len(urls) != 1:
            raise _about_messages(
                f"A persona describes one picture, and this turn has {len(urls) or 'none'}. "
                "Send each picture in a request of its own, as a content part of type image_url."
            )
        url = urls[0] if isinstance(urls[0], str) else urls[0].url
        if not (start := _DATA_URL.match(url)):
            raise _about_messages(
                "This server fetches no address and opens no file. "
                "Send the picture itself, as data:image/jpeg;base64,..."
            )
        # Encoders differ in their line breaks, their padding and two of their letters.
        encoded = "".join(unquote(url[start.end() :]).split()).rstrip("=")
        try:
            return base64.b64decode(encoded + "=" * (-len(encoded) % 4), b"-_", validate=True)
        except (binascii.Error, ValueError):
            raise _about_messages("The picture's data URL is not valid base64.") from None

    def _latest_first(self) -> Any:
        """Some clients end with an assistant's message, for the model to continue."""
        return itertools.dropwhile(lambda each: each.role == "assistant", reversed(self.messages))


def read_question(body: bytes) -> Question:
    """Refuses a request that asks for anything but plain text."""
    try:
        question = msgspec.json.decode(body, type=Question, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        field = re.search(r"`\$\.(\w+)|required field `(\w+)", str(error))
        param = field and (field[1] or field[2])
        raise ApiError(400, f"The request cannot be read: {error}.", param=param) from error
    beyond_text = {
        "response_format": question.response_format and question.response_format.type != "text",
        "logprobs": question.logprobs,
        "tool_choice": question.tool_choice not in (None, "none", "auto"),
    }
    for param, is_asked in beyond_text.items():
        if is_asked:
            message = f"A persona answers in plain text alone. Leave out {param}."
            raise ApiError(400, message, param=param, code="unsupported_parameter")
    return question


def _about_messages(message: str) -> ApiError:
    return ApiError(400, message, param="messages")
