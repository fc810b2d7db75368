"""Tells the other workers, and the console, what this worker takes, and learns the same of them."""

from runs.models import Worker
from runs.registry import serving
from runs.registry.serving import Serving
from runs.system import liveness
from runs.system.process import Process


def announce() -> None:
    liveness.announce(
        liveness.worker_name(),
        slots=Process.slots or 1,
        queues=list(Serving.queues),
        workflows=serving.queue_by_workflow(),
    )


def survey() -> None:
    others = list(Worker.alive().exclude(name=liveness.worker_name()).only("queues", "workflows"))
    Serving.known_elsewhere = frozenset(name for each in others for name in each.workflows)
    mine = serving.workflows()
    Serving.is_mixed = not all(each.takes(name) for each in others for name in mine)
