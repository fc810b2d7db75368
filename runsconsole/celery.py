"""The stand-alone site's Celery app.

A message only wakes a worker: the database says what is due, and the sweep finds whatever a lost
message would have announced. So nothing here pays for delivery, and nothing waits on the broker.
"""

import os
import sys
from typing import Any

from celery import Celery, signals
from django.db import close_old_connections

from runsconsole.settings.broker import redis_url

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "runsconsole.settings")

_REDIS_OPTIONS = {
    # Redis sockets have no time limit unless given one.
    "socket_timeout": 5,
    "socket_connect_timeout": 2,
    "socket_keepalive": True,
    # Binds publishers only: a worker reconnects by broker_connection_max_retries.
    "max_retries": 0,
    # It would keep a copy of each message until it is acknowledged, at two round trips.
    "ack_emulation": False,
}
_MEMORY_OPTIONS = {"polling_interval": 0.02}

_redis_url = redis_url()

app = Celery("runsconsole")
app.conf.update(
    broker_url=_redis_url or "memory://localhost/",
    broker_transport_options=_REDIS_OPTIONS if _redis_url else _MEMORY_OPTIONS,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,
    imports=["runs.tasks"],
    task_default_queue="runsconsole",
    task_publish_retry=False,
    task_ignore_result=True,
    task_acks_late=False,
    worker_pool="threads",
    worker_prefetch_multiplier=0,
    worker_consumer="runsconsole.consumer:SolitaryConsumer",
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    # Without it, Celery closes Django's connections before and after every task.
    CELERY_DB_REUSE_MAX=sys.maxsize,
)
# The current app is per thread, and shared tasks are also sent from request and sweep threads.
app.set_default()


@signals.task_prerun.connect
def drop_broken_connections(task: Any, **_: Any) -> None:
    """Treat a task like a request: a kept connection is checked before it is used again."""
    if not task.request.is_eager:
        close_old_connections()
