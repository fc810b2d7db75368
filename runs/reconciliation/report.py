"""What a reconciliation has come to so far. The pages and the command say it from here."""

from dataclasses import dataclass

from django.db.models import Count, Min

from runs.models import Reconciliation
from runs.models.reconciliation import Verdict


@dataclass(frozen=True)
class Unchecked:
    """The writes of one effect that could not be checked for one reason."""

    label: str
    verdict: Verdict
    count: int
    example: str


def unchecked(job: Reconciliation) -> list[Unchecked]:
    rows = job.entries.unchecked().values_list("label", "verdict").order_by("label", "verdict")
    return [
        Unchecked(label, Verdict(verdict), count, example)
        for label, verdict, count, example in rows.annotate(Count("pk"), Min("detail"))
    ]
