"""The `--config.a.b=VALUE` arguments."""

from collections.abc import Sequence

from deper_jax import DeperError

_PREFIX = "--config."


def parse_overrides(arguments: Sequence[str]) -> dict[str, str]:
    overrides, rest = {}, iter(arguments)
    for argument in rest:
        if not argument.startswith(_PREFIX):
            raise DeperError(f"Unknown argument {argument}. Set a field with {_PREFIX}FIELD=VALUE.")
        field, equals, value = argument.removeprefix(_PREFIX).partition("=")
        if not equals and (value := next(rest, "--")).startswith("--"):
            raise DeperError(f"{argument} needs a value, as in {argument}=VALUE.")
        overrides[field] = value
    return overrides
