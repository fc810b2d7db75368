"""Whether a schedule must wait for its last run."""

from runs.models import Run, Schedule


def waits_for(schedule: Schedule) -> Run | None:
    """The run that holds it back now."""
    return run_in_the_way(schedule) if schedule.is_due else None


def run_in_the_way(schedule: Schedule) -> Run | None:
    """Its last run if that is still open, or the restart or next turn that has taken its place."""
    if schedule.overlap:
        return None
    latest = schedule.firings.exclude(run=None).order_by("-due_at").values("run")[:1]
    runs = Run.objects.defer("input", "result")
    run = runs.filter(pk__in=latest).first()
    while run and run.ended_at:
        if run.continued_as:
            run = runs.filter(chain=run.chain or run.lineage).order_by("-ledger").first()
            if run and run.continued_as:  # Its next turn is no longer kept.
                return None
        else:
            run = runs.filter(restart_of=run).order_by("-created_at").first()
    return run
