"""Delivers a signal to a run. It is kept until a wait for its name takes it."""

import hashlib
from typing import Any, NamedTuple
from uuid import UUID

from approvals import roles
from approvals.models import Role
from ledger import audit
from ledger.common import clock
from ledger.common.text import clean
from ledger.errors import Invalid, Refused
from ledger.models import Signal, SignalId
from ledger.paths import MAX_NAME
from runs.lifecycle import status, turns
from runs.models import Run
from runs.registry.inputs import MAX_INPUT_BYTES
from runs.serialization.codec import UNTYPED
from runs.serialization.tagged import Unstorable


class Delivery(NamedTuple):
    run: Run
    """The turn that it went to."""
    dropped: bool


def send_signal(
    run_id: UUID | str, name: str, data: Any = None, *, signal_id: object = None, user: Any = None
) -> Delivery:
    """A second signal with the same id is dropped, also once the run has ended."""
    if not name or name != clean(name, MAX_NAME):
        raise Invalid(f"A signal's name is plain text of 1 to {MAX_NAME} characters.")
    id_digest = _digest("" if signal_id is None else str(signal_id))
    try:
        stored = UNTYPED.dumps(data)
    except Unstorable as error:
        raise Invalid(f"The signal's data cannot be stored: {error}.") from None
    if len(stored) > MAX_INPUT_BYTES:
        raise Invalid(f"The signal's data is over the limit of {MAX_INPUT_BYTES >> 20} MB.")
    with turns.locked_current(run_id) as run:
        if user is not None:
            roles.require(user, Role.OPERATOR, run.workflow, "send a signal")
        if id_digest and SignalId.objects.sent_to([run.origin]).filter(digest=id_digest).exists():
            return Delivery(run, dropped=True)
        if run.ended_at:
            raise Refused(f"The run has ended ({run.state}), so nothing would read the signal.")
        if id_digest:
            SignalId.objects.create(origin=run.origin, digest=id_digest)
        actor = user or audit.ENGINE
        Signal.objects.create(
            ledger=run.ledger, name=name, data=stored, at=clock.now(), id_digest=id_digest
        )
        audit.record(run.ledger, actor, "signal", f"Sent the signal {name}.")
        status.wake(run, actor, f"The signal {name} arrived.")
    return Delivery(run, dropped=False)


def _digest(signal_id: str) -> str:
    """An id outlives its turn's deletion, and may name a person."""
    if len(signal_id) > MAX_NAME:
        raise Invalid(f"A signal's id has at most {MAX_NAME} characters.")
    return signal_id and hashlib.sha256(signal_id.encode(errors="surrogatepass")).hexdigest()
