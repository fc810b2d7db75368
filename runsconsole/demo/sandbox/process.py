"""Starts the sandbox as a child process that cannot outlive its parent."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running_sandbox(home: Path, port: int = 0) -> Iterator[str]:
    """Yield the sandbox's address once it answers, and stop it afterwards."""
    command = [sys.executable, "-m", "runsconsole.demo.sandbox", f"--home={home}", f"--port={port}"]
    # In a session of its own it misses Ctrl-C, and so still answers a worker that is stopping.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            assert process.stdout is not None
            address = process.stdout.readline().decode().strip()
            if not address:
                raise RuntimeError(f"The sandbox did not start (exit status {process.wait()}).")
            yield address
        finally:
            process.terminate()
