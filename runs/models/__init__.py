from runs.models.run import Run
from runs.models.throttle import Throttle
from runs.models.worker import Worker

__all__ = ["Run", "Throttle", "Worker"]
