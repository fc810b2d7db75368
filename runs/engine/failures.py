"""Turns what user code raised into a stop, in plain words."""

import random
import threading
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.error import URLError

from ledger.common import clock
from ledger.common.text import clean, counted, scrub
from ledger.models import Blocker
from runs.authoring import credentials, errors
from runs.engine.call import Call
from runs.engine.interrupts import Interrupt, RunFailed, ScopeSuspended
from runs.models.causes import Cause
from runs.serialization.tagged import Unstorable
from runs.system import connections

MAX_BACKOFF = 300
MAX_RETRY_AFTER = 86400
# By name, so that httpx, requests, aiohttp and the model clients need not be installed.
_TRANSIENT = {
    *("Retryable", "NotSent", "ConnectionError", "TimeoutError", "gaierror", "IncompleteRead"),
    *("Timeout", "TimeoutException", "NetworkError", "RemoteProtocolError"),
    *("APIConnectionError", "ClientConnectionError", "SMTPServerDisconnected"),
}
_SPEAK_FOR_THEMSELVES = ("runs.", "ledger.", "runsconsole.effects.")
_ENGINE = f"{Path(__file__).parent.parent}/"
# In a group, the error whose kind comes first here speaks for all. None is any other error, and
# Retryable any that may pass. The two that say "it did not happen" are last, so that they count
# only if nothing else is in the group.
_PRECEDENCE = (
    *(
        Interrupt,
        errors.FailClosed,
        None,
        errors.CredentialUnavailable,
        errors.Hold,
        errors.TimedOut,
    ),
    *(errors.NeedsApproval, errors.Retryable, errors.Rejected, errors.NotSent),
)


def gravest(error: BaseException) -> BaseException:
    """The error itself, or the one in a group that decides what happens next."""
    if not isinstance(error, BaseExceptionGroup):
        return error
    return min(_leaves(error), key=lambda leaf: (_rank(leaf), -(_retry_after(leaf) or 0)))


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error


def _rank(error: BaseException) -> int:
    for rank, kind in enumerate(_PRECEDENCE):
        if kind and isinstance(error, kind):
            return rank
    return _PRECEDENCE.index(errors.Retryable if is_transient(error) else None)


def _retry_after(error: BaseException) -> float | None:
    with suppress(Exception):  # A class's own __getattr__ may raise anything.
        if isinstance(asked := getattr(error, "retry_after", None), int | float):
            return asked
    return None


def is_shutdown(error: BaseException) -> bool:
    """Only the main thread gets signals. Elsewhere a SystemExit is user code's, and an error."""
    main = threading.current_thread() is threading.main_thread()
    return main and isinstance(error, SystemExit | KeyboardInterrupt)


def stop_for(
    call: Call, error: BaseException, attempts: int = 5, backoff: float = 1
) -> BaseException:
    """What to raise in place of an error from a step, a probe or the workflow's own code."""
    error = gravest(error)
    if isinstance(error, Interrupt) or is_shutdown(error):
        return error
    call.error = error
    if isinstance(error, errors.FailClosed) and not call.scope.undoing:
        return close(call, error)
    if isinstance(error, errors.CredentialRefused | errors.CredentialUnavailable):
        return block_on_credential(call, error)
    if isinstance(error, errors.Hold):
        return call.stop(Cause.HELD, describe(error), detail=call.remedies)
    if isinstance(error, errors.TimedOut):
        return call.stop(Cause.TIMED_OUT, describe(error), detail={"timed_out": error.path})
    if is_transient(error):
        prior = call.prior
        counting = prior and prior.cause == Cause.BACKOFF and not prior.released_by
        tries = prior.tries + 1 if prior and counting else 1
        return back_off(call, error, tries, attempts, backoff)
    what = "cannot keep its result" if isinstance(error, Unstorable) else "failed"
    message = f"{call.name} {what}: {describe(error)}"
    return call.stop(Cause.ERROR, message, traceback=trace(error), detail=call.remedies)


def close(call: Call, error: errors.FailClosed) -> BaseException:
    """End the run, once the sagas around the call and those of other items have been undone."""
    scope, closing = call.scope, RunFailed(f"{describe(error)} {error._undone}".strip())
    if scope.in_saga:
        return closing
    if scope.parent and call.execution.run.unwinding and not call.execution.dry:
        return scope.stop(None)
    return call.execution.halt(closing)


def back_off(
    call: Call, error: BaseException, tries: int, attempts: int, backoff: float
) -> ScopeSuspended:
    fields: dict[str, Any] = {"tries": tries, "max_tries": attempts, "traceback": trace(error)}
    if tries >= attempts or not call.may("retry"):
        why = "" if tries >= attempts else " This run may not retry unasked."
        message = f"{call.name} failed {counted(tries, 'time')}: {describe(error)}{why}"
        return call.stop(Cause.UNAVAILABLE, message, detail=call.remedies, **fields)
    call.execution.disturbed = True
    return call.stop(
        Cause.BACKOFF,
        f"{call.name} failed on attempt {tries} of {attempts}: {describe(error)}",
        Blocker.State.RETRYING,
        wake_at=clock.after(delay(tries, backoff, _retry_after(error))),
        detail=call.remedies,
        **fields,
    )


def delay(tries: int, backoff: float, asked: object = None) -> float:
    usual = min(backoff * 2.0 ** min(tries - 1, 30), MAX_BACKOFF) * random.uniform(0.75, 1)
    return max(usual, min(asked, MAX_RETRY_AFTER)) if isinstance(asked, int | float) else usual


def block_on_credential(
    call: Call, error: errors.CredentialRefused | errors.CredentialUnavailable
) -> ScopeSuspended:
    refused = isinstance(error, errors.CredentialRefused)
    detail = {
        "unusable": credentials.fingerprint(error.name) if refused else "",
        "resumes_itself": call.may("resume"),
    }
    return call.stop(Cause.CREDENTIAL, describe(error), subject=error.name, detail=detail)


def is_transient(error: BaseException) -> bool:
    if type(error) is URLError:
        return isinstance(error.reason, OSError)
    named = any(kind.__name__ in _TRANSIENT for kind in type(error).__mro__)
    return named or connections.is_lost(error) or connections.is_conflict(error)


def describe(error: BaseException) -> str:
    """One sentence: the error's own message, after its type unless the type is ours."""
    error = gravest(error)
    kind = type(error)
    try:
        text = str(error).strip()
    except Exception:
        text = ""
    if isinstance(error, OSError) and error.strerror and error.filename:
        text = f"{error.filename} cannot be used: {error.strerror}"
    elif not text or not any(k.__module__.startswith(_SPEAK_FOR_THEMSELVES) for k in kind.__mro__):
        text = f"{kind.__name__}: {text}" if text else kind.__name__
    return clean(text if text.endswith((".", "!", "?")) else f"{text}.", 1500)


def trace(error: BaseException) -> str:
    """The traceback from the first frame of user code, without local variables."""
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_filename.startswith(_ENGINE):
        frames = frames.tb_next
    try:
        lines = traceback.format_exception(type(error), error, frames)
    except Exception:  # It reads attributes of each error in the chain, which may raise.
        lines = [*traceback.format_tb(frames), describe(error)]
    text = scrub("".join(lines))
    return clean(text[-20_000:], 20_000)
