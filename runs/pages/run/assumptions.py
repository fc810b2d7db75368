"""What a run assumed, with what was found instead."""

from itertools import islice
from typing import Any

from django.db.models import Case, When

from ledger.models import Assumption
from ledger.models.root import CURRENT
from runs.agents.names import TOOLS
from runs.models import Run
from runs.pages.run.rows import First, first
from runs.values.differences import differences
from runs.values.plain import readable, shown

SHOWN, CHANGES = 6, 10


def of(run: Run) -> First:
    outdated_first = Case(When(seen="", then=1), default=0)
    rows = Assumption.objects.filter(CURRENT, ledger_id=run.ledger_id).defer("arguments")
    found = first(rows.order_by(outdated_first, "seq"), SHOWN)
    return First([described(row) for row in found.rows], found.has_more)


def described(row: Assumption) -> dict[str, Any]:
    value = readable(row.value)
    changes = list(islice(differences(value, readable(row.seen)), CHANGES)) if row.seen else []
    many = isinstance(value, dict | list) and len(value) > CHANGES
    text = f"{len(value):,} entries" if many else shown(value, 200)
    if row.name.startswith(TOOLS) and isinstance(value, dict):
        text = shown(", ".join(value) or "none", 200)
    return {"row": row, "value": text, "changes": changes}
