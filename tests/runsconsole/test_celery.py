from tests.support import wait_until

WORKER = """
from celery import shared_task
from django.db import connection
from runsconsole.celery import app

@shared_task(name="ring")
def ring():
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO rings VALUES (pg_backend_pid())")

app.Worker(concurrency=1, quiet=True).start()
"""
RING = "from celery import current_app; [current_app.send_task('ring') for _ in range({})]"


def test_a_worker_keeps_its_connection_and_outlives_redis(server_site):
    site = server_site
    site.query("CREATE TABLE rings (backend integer)")
    (site.folder / "bell.py").write_text(WORKER)
    site.spawn("shell", "-c", "import bell")
    site.cli("shell", "-c", RING.format(2))
    wait_until(lambda: len(site.query("SELECT * FROM rings")) == 2)

    site.redis.crash()
    unheard = site.cli("shell", "-c", RING.format(1), check=False)
    assert "OperationalError" in unheard.stderr

    site.redis.start()
    site.cli("shell", "-c", RING.format(1))
    wait_until(lambda: len(site.query("SELECT * FROM rings")) == 3)
    assert len(site.query("SELECT DISTINCT backend FROM rings")) == 1
