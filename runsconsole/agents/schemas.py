"""A tool's JSON schema: the line that a run assumes of it, and whether arguments fit it."""

import re
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from runs.serialization.digests import UNKEYED
from runs.serialization.plain import digest

_PROSE = ("description", "title", "examples")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_DATA = ("default", "const", "enum")


def signature(schema: dict[str, Any]) -> str:
    """Such as `(order: string, amount?: number) 5f0c2a9e`. The digest covers the whole schema."""
    required = schema.get("required", ())
    parameters = [
        f"{name}{'' if name in required else '?'}: {_type(each)}"
        for name, each in sorted(schema.get("properties", {}).items())
    ]
    return f"({', '.join(parameters)}) {digest(_bare(schema), UNKEYED)[:8]}"


def misfit(schema: dict[str, Any], arguments: dict[str, Any]) -> str:
    """Why the arguments do not fit, or empty text.

    It is checked before an MCP call, as an error from the server would leave the write in doubt.
    """
    kind = validator_for(schema, default=Draft202012Validator)
    try:
        kind.check_schema(schema)
        # With an empty registry, no address that the schema refers to is fetched.
        error = best_match(kind(schema, registry=Registry()).iter_errors(arguments))
    except (SchemaError, Unresolvable, re.error):
        return ""  # The server must judge by a schema that cannot be used here.
    return f"The call was not made. At {error.json_path}: {error.message}" if error else ""


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    return str(schema.get("type") or schema.get("$ref", "any").rpartition("/")[2])


def _bare(schema: Any) -> Any:
    """A schema without its prose, so that a reworded docstring stops no open run."""
    if isinstance(schema, list):
        return [_bare(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key not in _PROSE}
    for key, value in kept.items():
        if key in _BY_NAME and isinstance(value, dict):
            kept[key] = {name: _bare(each) for name, each in value.items()}
        elif key not in _DATA:
            kept[key] = _bare(value)
    return kept
