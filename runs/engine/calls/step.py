"""`run.step`: call a function once, and return its recorded result ever after."""

import inspect
from collections.abc import Callable
from typing import Any

from ledger.common import clock
from runs.authoring.errors import NeedsApproval
from runs.authoring.steps import NO_DEFAULT, StepOptions, approval_given, options_of
from runs.engine import failures
from runs.engine.call import Call
from runs.engine.calls import approval_gate, assume, catching, namesakes
from runs.engine.invocation import invoke
from runs.serialization import aftermath, envelope
from runs.serialization.codec import Codec, codec_of


def run_step(
    call: Call, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    call.takes([*args, kwargs] if kwargs else args, fn)
    call.given, codec = (args, kwargs), codec_of(fn)
    namesakes.find_record(call)
    catching.raise_again(call)
    if saved := call.saved():
        if (stored := call.stored_in(saved)).startswith(envelope.START):
            aftermath.replay(stored, fn, args, kwargs)
        return call.value_of(stored, codec)
    if not (by := call.supplied_by):
        assume.before_new_work(call.scope)
    options = options_of(fn)
    call.remedies = {"is_step": True, "has_default": options.default is not NO_DEFAULT}
    if codec.holds_marks:
        call.remedies["marked"] = True
    call.started = clock.seconds()
    if call.prior:
        call.execution.report.note("redone", call, "it had not finished")
    watch = aftermath.watch(fn, args, kwargs)
    try:
        if by:
            value = _supplied(call, options, codec)
        elif watch:
            value = watch.during(lambda: _attempt(call, options, lambda: fn(*args, **kwargs)))
        else:
            value = _attempt(call, options, lambda: fn(*args, **kwargs))
        stored = codec.dumps(value, inside=_name_of(fn))
        value = codec.loads(stored)
    except BaseException as error:
        raise failures.stop_for(call, error, options.attempts, options.backoff) from None
    call.record(watch.noted(stored) if watch else stored, by)
    return value


def _name_of(fn: Any) -> str:
    return f"{fn.__module__}:{fn.__qualname__}" if inspect.isfunction(fn) else ""


def _supplied(call: Call, options: StepOptions, codec: Codec) -> Any:
    """The value that a person put in the step's place, by `override` or `skip`."""
    given = call.supplied
    return options.default if given is None else codec.from_json(given)


def _attempt(call: Call, options: StepOptions, fn: Callable[[], Any]) -> Any:
    token = approval_given.set(False)
    try:
        try:
            return invoke(call, options.timeout, fn)
        except NeedsApproval as asked:
            approval_gate.require_for_code(call, asked)
        approval_given.set(True)
        try:
            return invoke(call, options.timeout, fn)
        except NeedsApproval:
            raise approval_gate.asked_again() from None
    finally:
        approval_given.reset(token)
