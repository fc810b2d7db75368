import signal
import subprocess
import sys
import threading
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import waitress
from django.conf import settings
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import BaseCommand, CommandError, call_command
from django.core.wsgi import get_wsgi_application

from sandbox import seed, world


class Command(BaseCommand):
    help = "Serve the shop and its console, with a worker, a payment provider and a carrier."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--workers", type=int, default=1, choices=range(1, 9), metavar="N")

    def handle(self, *args: Any, workers: int, **options: Any) -> None:
        site = StaticFilesHandler(get_wsgi_application())
        try:
            server = waitress.create_server(site, host="127.0.0.1", port=settings.SHOP_PORT)
            world.start(settings.DATA)
        except OSError as error:
            raise CommandError(
                f"{error}. Choose other ports with SHOP_PORT, SHOP_STRIPE_PORT and "
                "SHOP_CARRIER_PORT."
            ) from None
        call_command("migrate", verbosity=0)
        seed.seed()
        self.say(
            f"Shop:     http://127.0.0.1:{settings.SHOP_PORT}/ as {', '.join(seed.CUSTOMERS)}\n"
            f"Console:  http://127.0.0.1:{settings.SHOP_PORT}/console/ as operator, reviewer\n"
            f"Carrier:  {settings.CARRIER_URL}/\n"
            f"Password: {settings.SANDBOX_PASSWORD}"
        )
        for number in signal.Signals:
            if number.name in ("SIGINT", "SIGTERM", "SIGHUP"):
                signal.signal(number, signal.default_int_handler)
        stopping = threading.Event()
        with ThreadPoolExecutor(workers) as keepers:
            try:
                for _ in range(workers):
                    keepers.submit(self.keep_a_worker, stopping)
                server.run()
            finally:
                stopping.set()

    def keep_a_worker(self, stopping: threading.Event) -> None:
        command = [sys.executable, sys.argv[0], "runsconsole", "worker", "--verbosity=0"]
        while not stopping.is_set():
            # In a session of its own, or it would take Ctrl-C for a second order to stop.
            with subprocess.Popen(command, start_new_session=True) as worker:
                self.say(f"Worker:   process {worker.pid}. Kill it, and another takes over.")
                while worker.poll() is None and not stopping.wait(0.2):
                    pass
                worker.terminate()
            if worker.returncode > 0:  # It failed by itself, and the next may too.
                stopping.wait(5)

    def say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()
