import socket
from datetime import timedelta

import pytest
from django.db import connection

from ledger.common import clock
from runs.models import Worker
from runs.system import liveness, lock_files

pytestmark = pytest.mark.both_databases


def is_taken_for_dead(seen_at):
    """A worker under another kernel and our host name, whose lock we cannot see."""
    liveness.worker_name()
    Worker.objects.create(name="twin", host="", pid=1, started_at=seen_at, seen_at=seen_at)
    lock_files._path("twin").write_text(f"{socket.gethostname()}\nanother-boot-id")
    liveness.notice_deaths()
    lock_files.remove("twin")
    return bool(Worker.objects.get(name="twin").dead_at)


def test_a_worker_on_another_host_of_the_same_name_is_not_taken_for_dead(engine):
    assert not is_taken_for_dead(clock.now())


def test_a_reboot_proves_death_only_where_the_database_serves_one_machine(engine):
    before_boot = clock.now() - timedelta(days=3650)

    assert is_taken_for_dead(before_boot) == (connection.vendor == "sqlite")
