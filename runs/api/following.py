"""Server-sent events for an agent's text.

An open response takes one of the web server's few threads. So each process keeps only some open,
and not for long. Any other follower gets what there is, and is told to come back in a second.
"""

import json
import threading
import time
from collections.abc import Iterator

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from runs.agents.streams import PAGE, Event
from runs.client import streams
from runs.models import Run
from runs.models.states import State

CONTENT_TYPE = "text/event-stream"
KEPT_OPEN, OPEN_SECONDS = 2, 20
DOCUMENTED = {
    "responses": {
        200: {"description": "Events", "content": {CONTENT_TYPE: {}}},
        204: {"description": "The run has ended, and no event is left."},
    }
}
_RETRY, _END = "retry: 1000\n\n", "event: end\ndata: {}\n\n"
_places = threading.BoundedSemaphore(KEPT_OPEN)


def respond(request: HttpRequest, run: Run, after: int) -> HttpResponseBase:
    run, events = streams.poll(run, after)
    if run.ended_at and not events:
        return HttpResponse(status=204)  # which tells an EventSource not to reconnect
    # Under ASGI, Django would send a plain iterator's parts only once it has them all.
    may_wait = CONTENT_TYPE in request.headers.get("Accept", "") and not isinstance(
        request, ASGIRequest
    )
    if not may_wait or run.ended_at:
        return HttpResponse(_RETRY + _text(run, events), content_type=CONTENT_TYPE)
    parts = _follow(run, events, after)
    return StreamingHttpResponse(parts, CONTENT_TYPE, headers={"X-Accel-Buffering": "no"})


def _follow(run: Run, events: list[Event], after: int) -> Iterator[str]:
    yield _RETRY + _text(run, events)
    if not _places.acquire(blocking=False):
        return
    try:
        limit = time.monotonic() + OPEN_SECONDS
        while time.monotonic() < limit and run.state in (State.QUEUED, State.RUNNING):
            after = events[-1]["id"] if events else after
            time.sleep(streams.BUSY_PAUSE)
            run, events = streams.poll(run, after)
            yield _text(run, events) or ":\n\n"  # Only a write shows that the follower has gone.
    finally:
        _places.release()


def _text(run: Run, events: list[Event]) -> str:
    lines = [f"id: {e['id']}\nevent: {e['event']}\ndata: {json.dumps(e)}\n\n" for e in events]
    return "".join(lines) + (_END if run.ended_at and len(events) < PAGE else "")
