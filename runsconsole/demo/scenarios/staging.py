"""What the examples' stories share: a folder, and a world that keeps answering the visitor."""

import logging
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from django.db import DatabaseError, connections

from runs.models import Run
from runsconsole.demo.examples import Stage

log = logging.getLogger(__name__)

Cue = Callable[[Run], object]
_TICK = 0.25


def fresh_folder(stage: Stage, name: str) -> Path:
    """An earlier demo's runs may still need theirs."""
    (stage.home / "examples").mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=stage.home / "examples"))


def lacks_git(stage: Stage, name: str) -> bool:
    if lacking := not shutil.which("git"):
        stage.say(f"The {name} example is skipped: it needs git.")
    return lacking


def play(stage: Stage, run: Run, script: Iterator[Cue]) -> None:
    """Play a script in the background. At each `yield` it waits until that holds of the run."""

    def comes_true(cue: Cue) -> bool:
        while not stage.ending.wait(_TICK):
            try:
                now = Run.objects.get(pk=run.pk)
            except DatabaseError:
                connections.close_all()
                continue
            if cue(now):
                return True
        return False

    def perform() -> None:
        try:
            all(map(comes_true, script))
        except Exception:
            if not stage.ending.is_set():
                log.exception("The world of %s has stopped answering.", run)
        finally:
            connections.close_all()

    threading.Thread(target=perform, name=f"world-{run.workflow}", daemon=True).start()
