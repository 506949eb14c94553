"""A backbone's chat template and tokenizer, used so that people's text always stays text."""

import functools
import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from deper_jax.errors import DeperError
from deper_jax.models.hub import Pretrained
from deper_jax.models.vlm.vision import ImageTokens

# Stands for the nth text or soft part while the template is rendered, which so never sees them.
_MARK = re.compile("\ue000(\\d+)\ue001")


class Soft(NamedTuple):
    """A placeholder in a prompt for soft tokens, whose embeddings are given later."""

    tokens: int


Part = str | ImageTokens | Soft
Turn = tuple[str, Sequence[Part]]


class Chat:
    """Turns conversations into a backbone's token ids, and its replies back into text."""

    def __init__(self, pretrained: Pretrained) -> None:
        self._pretrained, self._markups = pretrained, dict[str, str]()
        plain, added = pretrained.remembered("tokenizer", self._read_tokenizer)
        self._plain = Tokenizer.from_str(plain)
        self._control = {token["content"]: token["id"] for token in added}
        self._special = {token["id"] for token in added if token["special"]}
        self._spelled = {token["id"]: token["content"] for token in added}
        longest_first = sorted(self._control, key=len, reverse=True)
        self._control_pattern = re.compile(f"({'|'.join(map(re.escape, longest_first))})")

        self.image_id: int = pretrained.config.image_token_id
        self._lead, self.end_id = self._reply_format(pretrained.source)
        stops = pretrained.read_json("generation_config.json").get("eos_token_id") or []
        self.stop_ids = tuple(
            sorted({self.end_id, *([stops] if isinstance(stops, int) else stops)})
        )

    def encode(self, text: str) -> list[int]:
        """Tokenizes text into ordinary tokens only, even where it spells a control token."""
        return self._plain.encode(_valid_unicode(text), add_special_tokens=False).ids

    def encode_markup(self, text: str) -> list[int]:
        """Tokenizes a template's text, control tokens included. Never give it people's text."""
        pieces = self._control_pattern.split(text)
        return [
            token
            for piece in pieces
            for token in ([self._control[piece]] if piece in self._control else self.encode(piece))
        ]

    def encode_reply(self, text: str) -> list[int]:
        """Returns the tokens that the model must generate to reply with `text` and stop."""
        return [*self.encode_start(text), self.end_id]

    def encode_start(self, text: str) -> list[int]:
        """Returns the first tokens of a reply that begins with `text`."""
        return self.encode(self._lead + text)

    def decode(self, ids: Sequence[int]) -> str:
        spelled = (
            self._spelled.get(i) or self._plain.id_to_token(i)
            for i in ids
            if i not in self._special
        )
        return self._plain.decoder.decode(list(filter(None, spelled))).strip()

    def render(self, turns: Sequence[Turn]) -> list[int | ImageTokens | Soft]:
        """Tokenizes a conversation up to the start of the model's reply.

        Images and soft tokens stay in the list as they are.
        """
        parts = [part for _, content in turns for part in content]
        images = iter(part for part in parts if isinstance(part, ImageTokens))
        rendered: list[int | ImageTokens | Soft] = []
        for piece in self._control_pattern.split(self._markup(turns, reply_follows=True)):
            if (control := self._control.get(piece)) is not None:
                rendered.append(next(images) if control == self.image_id else control)
                continue
            # Text is tokenized together with the template's text around it, as one string.
            text = ""
            for index, item in enumerate(_MARK.split(piece)):
                part = parts[int(item)] if index % 2 else item
                if isinstance(part, str):
                    text += part
                else:  # A soft token stands for a word, and a word's token holds its space.
                    rendered += [*self.encode(text.removesuffix(" ")), part]
                    text = ""
            rendered += self.encode(text)
        return rendered

    def _markup(self, turns: Sequence[Turn], reply_follows: bool) -> str:
        messages: list[dict[str, Any]] = []
        index = 0
        for role, parts in turns:
            content = [
                {"type": "image"}
                if isinstance(part, ImageTokens)
                else {"type": "text", "text": f"\ue000{index + offset}\ue001"}
                for offset, part in enumerate(parts)
            ]
            messages.append({"role": role, "content": content})
            index += len(parts)
        if (question := json.dumps([messages, reply_follows])) not in self._markups:
            render = functools.partial(self._apply_template, messages, reply_follows)
            self._markups[question] = self._pretrained.remembered(question, render)
        return self._markups[question]

    def _apply_template(self, messages: list[dict[str, Any]], reply_follows: bool) -> str:
        # As in `transformers`, the processor's template wins over the tokenizer's.
        template = self._pretrained.read_json("chat_template.json").get("chat_template")
        if not (template := template or self._full.chat_template):
            source = self._pretrained.source
            raise DeperError(f"{source} has no chat template. Take an instruct model.")
        return self._full.apply_chat_template(
            messages, chat_template=template, tokenize=False, add_generation_prompt=reply_follows
        )

    @functools.cached_property
    def _full(self) -> Any:
        from transformers import AutoTokenizer

        try:
            return AutoTokenizer.from_pretrained(self._pretrained.folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            source = self._pretrained.source
            raise DeperError(f"{source} has no usable tokenizer: {error}") from error

    def _read_tokenizer(self) -> tuple[str, list[dict[str, Any]]]:
        """The tokenizer without its control tokens, and those tokens."""
        spec = json.loads(self._full.backend_tokenizer.to_str())
        if not spec["model"].get("merges", True):  # Made from defaults where its files are absent.
            raise DeperError(
                f"{self._pretrained.source} has no usable tokenizer: "
                "it needs tokenizer.json, or vocab.json and merges.txt."
            )
        plain = spec | {"added_tokens": [], "padding": None, "truncation": None}
        return json.dumps(plain), spec["added_tokens"]

    def _reply_format(self, source: str) -> tuple[str, int]:
        """What the template puts before a reply's text, and the token that ends it."""
        asked = self._markup([("user", [""])], reply_follows=True)
        answered = self._markup([("user", [""]), ("assistant", [""])], reply_follows=False)
        reply = _MARK.split(answered.removeprefix(asked))
        end = self._control_pattern.search(reply[-1])
        if len(reply) != 3 or end is None:
            raise DeperError(f"The chat template of {source} does not end a reply with a token.")
        return reply[0], self._control[end[0]]


def _valid_unicode(text: str) -> str:
    """Refuses lone surrogates, which a command line gives for bytes in another encoding."""
    if not text.isascii() and any(unicodedata.category(c) == "Cs" for c in text):
        raise DeperError(f"{text!r} is not valid Unicode. Give the text as UTF-8.")
    return text
