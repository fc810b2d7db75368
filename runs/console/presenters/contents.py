"""Which kinds of record a run has. One query here spares its page a dozen that find nothing."""

from dataclasses import dataclass

from django.db import connection

from approvals.models import Approval
from ledger.models import Adoption, Assumption, Effect, Resume
from runs.models import Run

# With EXISTS, PostgreSQL may read a table from its start in search of a large run's rows.
_OF_LEDGER = "(SELECT MIN(ledger_id) FROM {} WHERE ledger_id >= %s) = %s"
_IN_STATE = "(SELECT MIN(seq) FROM {} WHERE ledger_id = %s AND state = %s) IS NOT NULL"
_MODELS = (Adoption, Approval, Assumption, Resume)


@dataclass(frozen=True)
class Contents:
    adoptions: bool
    approvals: bool
    assumptions: bool
    resumes: bool
    write_states: list[str]


def of(run: Run) -> Contents:
    ledger, states = run.ledger_id, Effect.State.values
    tests = [_OF_LEDGER.format(model._meta.db_table) for model in _MODELS]
    tests += [_IN_STATE.format(Effect._meta.db_table)] * len(states)
    given = [ledger, ledger] * len(_MODELS) + [each for state in states for each in (ledger, state)]
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {', '.join(tests)}", given)
        adoptions, approvals, assumptions, resumes, *in_state = map(bool, cursor.fetchone())
    found = [state for state, has in zip(states, in_state, strict=True) if has]
    return Contents(adoptions, approvals, assumptions, resumes, found)
