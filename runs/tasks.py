"""The Celery side: one task, and a sweep in every worker."""

from typing import Any

from celery import shared_task, signals

from runs import doorbell
from runs.engine.crew import crew
from runs.engine.draining import drain
from runs.engine.sweeper import Sweeper


@shared_task(name=doorbell.TASK, ignore_result=True, acks_late=False)
def advance() -> None:
    """Carries no run: the database says what is due, so a lost or doubled message is harmless."""
    drain()


@signals.worker_ready.connect
def start_sweeping(**_: Any) -> None:
    """In a project's own Celery worker. Ours sweeps already, even with the broker down."""
    if crew.size is None:
        Sweeper().start()


@signals.worker_shutting_down.connect
def hand_runs_back(**_: Any) -> None:
    crew.stop()
