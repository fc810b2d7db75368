"""The property, over ranges of seeds."""

from functools import partial

import pytest

from tests.system.generated.handling.story import Story
from tests.system.generated.seeds import check_all, ranges

COVERED = {
    "shape": (
        *("effect", "transaction", "fallback", "cleanup", "saga", "undo", "each", "gather"),
        *("child", "wait_any", "review", "publish", "patched", "continue_as_new"),
    ),
    "raised": ("Failed at effect", "Failed at saga", "Cancelled at saga", "TimedOut at wait"),
    "crash": ("after_intent", "after_send", "before_checkpoint", "after_checkpoint"),
    "action": ("cancel", "retry", "restart", "roll_back"),
    "signal": ("new", "repeated"),
}


@pytest.mark.parametrize("seeds", ranges("0-74"))
def test_no_write_or_undo_is_repeated_or_lost_whatever_a_program_has_to_handle(tell, seeds):
    check_all(partial(tell, kind=Story), seeds, COVERED)
