"""The engine's hooks: round a pass, and round each call of user code."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ledger.models import Effect
from runs.authoring.place import Place, here
from runs.models import Run
from runs.telemetry import spans

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

log = logging.getLogger(__name__)

# Looked for once a pass, so that a step without tracing costs one lookup.
_tracer: ContextVar[Tracer | None] = ContextVar("runsconsole_tracer", default=None)


@contextmanager
def observed_pass(run: Run) -> Iterator[None]:
    place, tracer = Place(str(run.id), run.workflow), spans.configured_tracer()
    attributes = _attributes(place)
    attributes.update({"pass": run.fence, "worker": run.worker})
    place_before, tracer_before = here.set(place), _tracer.set(tracer)
    try:
        with spans.span(tracer, f"pass {run.workflow}", attributes) if tracer else nullcontext():
            log.debug("Pass %d began.", run.fence)
            yield
    finally:
        here.reset(place_before)
        _tracer.reset(tracer_before)


def pass_ended(run: Run) -> None:
    outcome = {"state": str(run.state), "cause": str(run.cause)}
    log.info("Pass %d left the run %s. %s", run.fence, run.state, run.summary, extra=outcome)
    if _tracer.get():
        spans.note(outcome)


def observed_call(item: str, step: str, kind: str, name: str, fn: Callable[[], Any]) -> Any:
    outer = here.get()
    if outer is None:
        return fn()
    place = Place(outer.run_id, outer.workflow, item, step)
    return _call_at(place, _tracer.get(), kind, name, fn)


def observed_lookup(effect: Effect, fn: Callable[[], Any], run: Run | None = None) -> Any:
    """For a lookup that is part of no pass."""
    run = run or Run.objects.only("workflow").get(ledger_id=effect.ledger_id)
    place = Place(str(run.id), run.workflow, effect.item_key, effect.name)
    return _call_at(place, spans.configured_tracer(), "lookup", effect.name, fn)


def _call_at(
    place: Place, tracer: Tracer | None, kind: str, name: str, fn: Callable[[], Any]
) -> Any:
    before = here.set(place)
    try:
        if tracer is None:
            return fn()
        return spans.call_in_span(tracer, f"{kind} {name}", _attributes(place) | {"kind": kind}, fn)
    finally:
        here.reset(before)


def _attributes(place: Place) -> dict[str, str | int]:
    return {
        "run.id": place.run_id,
        "workflow": place.workflow,
        "item": place.item,
        "step": place.step,
    }
