"""`run.publish`: a value that callers can read while the run is open.

Each is a checkpoint, so a replay never takes a name back to an earlier value.
"""

from typing import Any

from ledger.common.text import clean
from ledger.models import Checkpoint
from runs.authoring.errors import WorkflowMistake
from runs.engine.call import Call
from runs.serialization.codec import UNTYPED
from runs.serialization.plain import digest, row_contents

MAX_BYTES = 2**20


def publish(call: Call, name: str, value: Any) -> None:
    execution = call.execution
    if not isinstance(name, str) or not name:
        raise WorkflowMistake("run.publish takes a name and a value.")
    call.digest, call.arguments = digest([value, row_contents(value)]), clean(name)
    saved = execution.journal.checkpoints.get(call.path)
    if saved and saved.digest == call.digest:
        call.reuse(saved)
        return
    if len(stored := UNTYPED.dumps(value)) > MAX_BYTES:
        raise WorkflowMistake(f"A published value takes at most {MAX_BYTES >> 20} MB.")
    execution.reached("before_checkpoint", call.path)
    if saved:  # In place, so that it stays behind the later values of its name.
        changes = {"value": stored, "digest": call.digest, "epoch": execution.run.epoch}
        execution.writer.locked(lambda _: Checkpoint.objects.with_ids([saved.pk]).update(**changes))
    else:
        execution.writer.commit(call.checkpoint(stored))
    execution.reached("after_checkpoint", call.path)
