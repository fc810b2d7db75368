"""Whether the living workers, between them, take a workflow's runs."""

from functools import cached_property

from runs.models import Run, Worker
from runs.models.states import State
from runs.system.liveness import living


class Coverage:
    """Reads the workers once, when it is first asked."""

    def __init__(self, names: set[str] | None = None) -> None:
        self._names = names

    @cached_property
    def workers(self) -> list[Worker]:
        names = living() if self._names is None else self._names
        return list(Worker.objects.filter(name__in=names))

    def gap_for(self, run: Run) -> str:
        return self.gap(run.workflow) if run.state == State.QUEUED else ""

    def gap(self, workflow: str) -> str:
        """Why none takes it, and what to do. Empty if one does, or if no worker is alive at all."""
        if not self.workers or any(each.takes(workflow) for each in self.workers):
            return ""
        queues = {queue for each in self.workers if (queue := each.queue_of(workflow))}
        if not queues:
            return (
                f"No living worker has the workflow {workflow}. Start one whose "
                "RUNSCONSOLE_WORKFLOWS names its module."
            )
        return (
            f"No living worker that has the workflow {workflow} serves its queue. "
            f"Start one with: runsconsole worker --queue {min(queues)}"
        )
