"""The product's own worker, which also says when it passes through a window."""

import os

from django.db import OperationalError

from campaign.inside import sabotage
from campaign.inside.line import World, passing
from campaign.terms import NO_DATABASE, Window
from runs.engine.passes import Pass
from runs.worker import entry_point

CONCURRENCY = 4
_WINDOWS = {
    "before_intent": Window.BEFORE_INTENT,
    "after_intent": Window.AFTER_INTENT,
    "before_checkpoint": Window.BEFORE_CHECKPOINT,
}
_WITH_APPROVAL = {"before_intent": Window.BEFORE_USE, "after_intent": Window.AFTER_USE}


def main(without: str) -> None:
    sabotage.take_out(without)
    Pass.watchers.append(_watch)
    started: list[str] = []
    try:
        entry_point.serve(CONCURRENCY, ready=started.append)
    except OperationalError:
        if started:
            raise
        os._exit(NO_DATABASE)  # `runsconsole worker` exits here too.


def _watch(execution: Pass, moment: str, path: str) -> None:
    if World.armed and (window := (_WITH_APPROVAL if path == "Pay" else _WINDOWS).get(moment)):
        passing(window)
