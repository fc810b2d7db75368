"""Gives the run behind `Agent.as_tool()` recorded copies of its agents.

That tool starts its own run, with no hook for it but the SDK's default runner. Any other run
passes through unchanged.
"""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from agents import Agent, RunConfig
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

Begin = Callable[[Agent[Any], RunConfig], tuple[Agent[Any], RunConfig]]

next_run: ContextVar[Begin | None] = ContextVar("next_run", default=None)
"""Set while the tool of an agent is called."""
_installing = threading.Lock()


class _Runner(AgentRunner):
    def __init__(self, former: AgentRunner) -> None:
        self._former = former

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:  # noqa: A002
        return await self._former.run(_recorded(starting_agent, options), input, **options)

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:  # noqa: A002
        return self._former.run_streamed(_recorded(starting_agent, options), input, **options)

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:  # noqa: A002
        return self._former.run_sync(starting_agent, input, **options)


def _recorded(agent: Agent[Any], options: dict[str, Any]) -> Agent[Any]:
    if begin := next_run.get():
        next_run.set(None)
        agent, options["run_config"] = begin(agent, options.get("run_config") or RunConfig())
    return agent


def install() -> None:
    with _installing:
        if not isinstance(current := get_default_agent_runner(), _Runner):
            set_default_agent_runner(_Runner(current))
