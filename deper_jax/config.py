"""Finds a config by name or file, and applies overrides to it."""

import ast
import copy
import importlib
import inspect
import json
import os
import pkgutil
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from deper_jax.configs import base, gaze_base, gaze_options
from deper_jax.configs.options import apply_options
from deper_jax.errors import DeperError, unknown
from deper_jax.storage.fields import flatten, is_gaze

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", tuple: "a list"}


def load_config(
    config: str | os.PathLike[str] | ConfigDict, overrides: Mapping[str, Any] | None = None
) -> ConfigDict:
    """A new config, whose fields may be changed but not added to.

    Args:
        config: A config, the name of one that ships, a Python file with `get_config`, or a run's
            config.json. A name or file may be followed by options, as in `he:local,method=lora`.
        overrides: Values by dotted field name, such as `{"data.path": "lab"}`.
    """
    found = copy.deepcopy(config) if isinstance(config, ConfigDict) else _find(os.fspath(config))
    defaults = flatten(_defaults(found).to_dict())
    for field, value in (overrides or {}).items():
        _set(found, field, value, defaults)
    return found.lock()


def config_of(fields: Mapping[str, Any]) -> ConfigDict:
    """A stored config. Fields that it lacks have their default."""
    return load_config(_defaults(fields), flatten(fields))


def _defaults(config: Any) -> ConfigDict:
    return (gaze_base if is_gaze(config) else base).get_config()


def _with_options(config: ConfigDict, options: str) -> ConfigDict:
    return (gaze_options.apply_options if is_gaze(config) else apply_options)(config, options)


def _call(get_config: Callable[..., Any], options: str) -> tuple[Any, str]:
    """As with ml-collections' flags, a `get_config` that takes an argument uses up the options."""
    return (
        (get_config(options), "")
        if inspect.signature(get_config).parameters
        else (get_config(), options)
    )


def _find(spec: str) -> ConfigDict:
    name, colon, options = spec.rpartition(":")
    if not colon or Path(spec).is_file() or spec.lower().endswith((".py", ".json")):
        name, options = spec, ""
    path = Path(name).expanduser()
    shipped = {
        module.name for module in pkgutil.iter_modules([str(Path(base.__file__).parent)])
    } - {"options", "gaze_options"}
    if name in shipped:
        config, options = _call(
            importlib.import_module(f"deper_jax.configs.{name}").get_config, options
        )
    elif path.suffix.lower() not in (".py", ".json"):
        raise unknown("config", name, shipped)
    elif not path.is_file():
        raise DeperError(f"There is no config file at {path}.")
    elif path.suffix.lower() == ".py":
        return _from_python(path, options)
    else:
        try:
            config = config_of(dict(json.loads(path.read_bytes())))
        except (ValueError, TypeError) as error:
            raise DeperError(f"{path} is not a config in JSON: {error}") from error
    return _with_options(config, options)


def _from_python(path: Path, options: str) -> ConfigDict:
    try:
        config, options = _call(runpy.run_path(str(path))["get_config"], options)
        fields = config.to_dict()
    except Exception as error:  # The file is the user's own program.
        raise DeperError(
            f"{path} must define get_config(), which returns a ConfigDict. "
            f"It gave {type(error).__name__}: {error}"
        ) from error
    return _with_options(config_of(fields), options)


def _set(config: ConfigDict, field: str, value: Any, defaults: Mapping[str, Any]) -> None:
    if field not in defaults:
        raise unknown("config field", field, defaults)
    *path, name = field.split(".")
    section = config[".".join(path)] if path else config
    kind = section.get_type(name)
    given = os.fspath(value) if isinstance(value, os.PathLike) else value
    value = _parse(given, kind) if isinstance(given, str) and kind is not str else given
    if kind is tuple and isinstance(value, list | tuple):
        value = tuple(map(str, value))
    elif kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind and (value is not None or defaults[field] is not None):
        raise DeperError(f"{field} takes {_KINDS.get(kind, 'text')}, not {given!r}.")
    section[name] = value


def _parse(text: str, kind: type) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if kind is tuple:  # Ids are text, so 007 must not become a number.
        items = (item.strip().strip("'\"") for item in text.strip("()[]").split(","))
        return tuple(filter(None, items))
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
