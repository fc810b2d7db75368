"""`run.ask`: a question for a person. Its schema is a type, field types or a JSON schema."""

from collections.abc import Iterator, Mapping
from typing import Any

from typing_extensions import TypedDict

from runs.authoring.errors import WorkflowMistake
from runs.engine.call import Call
from runs.engine.calls import assume
from runs.models.causes import Cause
from runs.serialization.codec import UNTYPED, Codec
from runs.serialization.errors import Unstorable
from runs.serialization.plain import plain


def read_schema(name: str, schema: Any) -> tuple[Codec, dict[str, Any] | None]:
    """The codec for the answer, and the JSON schema if that is what was given."""
    if not isinstance(schema, Mapping):
        return Codec(schema), None
    if not all(_is_json(part) for part in schema.values()):
        if any(_is_json(part) for part in schema.values()):
            raise WorkflowMistake(f"The schema of {name} mixes Python types with JSON schema.")
        return Codec(TypedDict("Answer", dict(schema))), None  # type: ignore[operator]
    import jsonschema  # Slow to import, and few commands need it.

    form = dict(schema)
    try:
        jsonschema.Draft202012Validator.check_schema(form)
    except jsonschema.SchemaError as error:
        raise WorkflowMistake(f"The schema of {name} is not valid: {error.message}.") from None
    # A validator passes over words that it does not know, and would take any answer.
    if form and form.keys().isdisjoint(jsonschema.Draft202012Validator.VALIDATORS):
        raise WorkflowMistake(
            f'The schema of {name} checks nothing. Give types, as in {{"count": int}}, '
            'or a JSON schema with a "type".'
        )
    if any(not target.startswith("#") for target in _references(form)):
        raise WorkflowMistake(f"The schema of {name} may refer only to its own parts.")
    return UNTYPED, form


def misfit(form: Mapping[str, Any], answer: Any) -> str:
    """What is wrong with an answer, or nothing."""
    import jsonschema

    validator = jsonschema.Draft202012Validator(form, format_checker=jsonschema.FormatChecker())
    if error := jsonschema.exceptions.best_match(validator.iter_errors(plain(answer))):
        where = ".".join(map(str, error.absolute_path))
        return f"{where}: {error.message}" if where else str(error.message)
    return ""


def _is_json(part: Any) -> bool:
    if isinstance(part, dict):
        return all(map(_is_json, part.values()))
    if isinstance(part, list):
        return all(map(_is_json, part))
    return part is None or isinstance(part, str | int | float)


def _references(part: Any) -> Iterator[str]:
    if isinstance(part, dict):
        for word, each in part.items():
            if word in ("$ref", "$dynamicRef") and isinstance(each, str):
                yield each
            yield from _references(each)
    elif isinstance(part, list):
        for each in part:
            yield from _references(each)


def ask(call: Call, schema: Any, prompt: str) -> Any:
    codec, form = read_schema(call.name, schema)
    call.takes(prompt)
    if saved := call.saved():
        return call.value_of(call.stored_in(saved), codec)
    message = prompt or f"{call.name} needs an answer."
    if call.prior and call.supplied_by:
        try:
            answer = codec.from_json(call.supplied or "null")
            if form and (why := misfit(form, answer.value)):
                raise Unstorable(why)
            stored = codec.dumps(answer)
        except Unstorable as error:
            message += f" The last answer was not accepted: {error}."
        else:
            call.record(stored, call.supplied_by)
            return codec.loads(stored)
    assume.before_new_work(call.scope)
    if form is None:
        form = codec.adapter.json_schema() if codec.adapter else {}
    detail = {"schema": form, "marked": codec.holds_marks, "answer_refused": bool(call.supplied_by)}
    raise call.stop(Cause.QUESTION, message, detail=detail)
