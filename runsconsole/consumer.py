"""A Celery consumer that does not talk to other workers, however the worker was started."""

from typing import Any

from celery.worker.consumer import Consumer


class SolitaryConsumer(Consumer):
    """Workers meet in the database, so gossip, mingling and broker heartbeats only cost time."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.update(without_gossip=True, without_mingle=True, without_heartbeat=True)
        super().__init__(*args, **kwargs)
