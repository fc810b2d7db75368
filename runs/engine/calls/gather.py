"""`run.gather`: a batch whose items are named functions."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ledger.common.text import clean
from runs.authoring.context import Context
from runs.authoring.errors import WorkflowMistake
from runs.engine.call import Call
from runs.engine.calls.each.items import MAX_PARALLEL, run_each
from runs.engine.scope import Scope
from runs.serialization.codec import Codec, codec_of


def gather(
    call: Call,
    branches: Mapping[str, Callable[[Context], Any]],
    context_of: Callable[[Scope], Context],
) -> dict[str, Any]:
    for name, branch in branches.items():
        if not callable(branch) or inspect.iscoroutinefunction(branch):
            raise WorkflowMistake(
                f"The branch {name} of {call.name} is a plain def that takes a context, as in "
                f"{name}=lambda branch: branch.step(...)."
            )
    call.target = tuple(branches.values())

    def body(scope: Scope, name: str) -> Any:
        return branches[name](context_of(scope))

    def codec_for(name: str) -> Codec:
        return codec_of(branches[name])

    parallel = min(len(branches), MAX_PARALLEL) or 1
    results = run_each(call, branches, body, codec_for, (None, None), parallel, None, branches=True)
    skipped = {each.key for each in results.skipped}
    return dict(
        zip((name for name in branches if clean(name) not in skipped), results, strict=True)
    )
