"""A backbone's chat template and tokenizer, used so that people's text always stays text."""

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
        from transformers import AutoTokenizer

        try:
            self._full = AutoTokenizer.from_pretrained(pretrained.folder, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise DeperError(f"{pretrained.source} has no usable tokenizer: {error}") from error
        # As in `transformers`, the processor's template wins over the tokenizer's.
        self._template = (
            pretrained.read_json("chat_template.json").get("chat_template")
            or self._full.chat_template
        )
        if not self._template:
            raise DeperError(f"{pretrained.source} has no chat template. Take an instruct model.")

        spec = json.loads(self._full.backend_tokenizer.to_str())
        if not spec["model"].get("merges", True):  # Made from defaults where its files are absent.
            raise DeperError(
                f"{pretrained.source} has no usable tokenizer: "
                "it needs tokenizer.json, or vocab.json and merges.txt."
            )
        self._control = {token["content"]: token["id"] for token in spec["added_tokens"]}
        longest_first = sorted(self._control, key=len, reverse=True)
        self._control_pattern = re.compile(f"({'|'.join(map(re.escape, longest_first))})")
        self._plain = Tokenizer.from_str(
            json.dumps(spec | {"added_tokens": [], "padding": None, "truncation": None})
        )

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
        return self._full.backend_tokenizer.encode(text, add_special_tokens=False).ids

    def encode_reply(self, text: str) -> list[int]:
        """Returns the tokens that the model must generate to reply with `text` and stop."""
        return [*self.encode_start(text), self.end_id]

    def encode_start(self, text: str) -> list[int]:
        """Returns the first tokens of a reply that begins with `text`."""
        return self.encode(self._lead + text)

    def decode(self, ids: Sequence[int]) -> str:
        return self._full.backend_tokenizer.decode(list(ids), skip_special_tokens=True).strip()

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
        return self._full.apply_chat_template(
            messages,
            chat_template=self._template,
            tokenize=False,
            add_generation_prompt=reply_follows,
        )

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
