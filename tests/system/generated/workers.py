"""Workers with different versions of the code, which take turns at the runs, pass by pass."""

from runs.authoring.workflows import registry
from runs.system import liveness
from runs.worker import auto_resume, sweep
from runs.worker.loop import advance_one
from tests.support.fixtures.engine import Killed

MOMENTS = (
    *("before_checkpoint", "after_checkpoint"),
    *("before_intent", "after_intent", "after_send", "after_outcome"),
)


class Fleet:
    def __init__(self, dice, world, scheduler, note):
        self.dice, self.world, self.scheduler, self.note = dice, world, scheduler, note
        self.versions = []
        """Those that workers are running."""
        self.loaded = None
        self.crash_in = 0
        """Moments until the worker is killed; 0 for never."""
        self.meanwhile = None
        """So many moments until a function is called, while the pass goes on."""
        self.is_dead = False

    def deploy(self, *versions):
        """The last is the newest, and a worker of it starts."""
        self.versions = list(versions)
        self._start_worker(versions[-1])

    def _start_worker(self, version):
        liveness.forget()
        liveness.worker_name()
        self.loaded, self.world.hash_seed = version, self.dice.randrange(1000)
        registry.update({made.name: made for made in version.workflows.values()})
        self._swept = False

    def sweep(self):
        sweep.sweep(everything=True)
        self._swept = True

    def advance(self):
        """One pass, on any worker. Returns whether there was work."""
        if (version := self.dice.choice(self.versions)) is not self.loaded:
            self.note("worker", f"of version {version.number}")
            self._start_worker(version)
        try:
            if _advance():
                return True
            if self._swept:
                return False
            self.sweep()
            return _advance()
        except Killed:
            self.is_dead = False
            self._start_worker(version)
            return True

    def time_has_passed(self):
        self._swept = False

    def watch(self, turn, moment, path):
        """Called by the engine at each moment of a pass, on the thread that has reached it."""
        if turn.dry:
            return
        if not self.is_dead and moment != "before_commit":  # That holds SQLite's only write lock.
            self.scheduler.switch()
            self._count_down()
        if self.crash_in and not self.is_dead:
            self.crash_in -= 1
            if not self.crash_in:
                self.is_dead = True
                self.note("crash", moment, path)
        if self.is_dead:
            raise Killed

    def _count_down(self):
        if self.meanwhile:
            left, happen = self.meanwhile
            self.meanwhile = (left - 1, happen) if left > 1 else None
            if left == 1:
                happen()


def _advance():
    return (
        sweep.anything_due() or auto_resume.has_untried(liveness.worker_name())
    ) and advance_one()
