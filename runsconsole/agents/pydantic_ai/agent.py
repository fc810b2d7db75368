"""`DurableAgent`: an existing Pydantic AI agent, run inside a workflow."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar, Unpack

from pydantic_ai import Agent, AgentRunResult
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.durable_exec import replay_scope
from pydantic_ai.messages import UserContent

from runs.authoring.context import Context
from runs.serialization.plain import digest
from runsconsole.agents.deps import summarise
from runsconsole.agents.durable import Durable, Options
from runsconsole.agents.pydantic_ai.capability import Recording
from runsconsole.agents.pydantic_ai.durability import Conversation, Durability, conversation
from runsconsole.agents.pydantic_ai.models import Models
from runsconsole.agents.pydantic_ai.tools import Tools
from runsconsole.agents.session import Session, Task

Deps = TypeVar("Deps")
Output = TypeVar("Output")
Prompt = str | Sequence[UserContent] | None


class DurableAgent(Durable, Generic[Deps, Output]):
    def __init__(
        self,
        agent: AbstractAgent[Deps, Output],
        name: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name or agent.name, **options)
        self.agent = agent

    def run(self, run: Context, prompt: Prompt = None, /, **options: Any) -> AgentRunResult[Output]:
        """Run the agent to its answer. `options` are those of `Agent.run`, such as `deps`."""
        task = Task(prompt, _digest(prompt, options), summarise(options.get("deps")))
        options.setdefault("infer_name", False)
        added = list(options.pop("capabilities", None) or ())
        if Durability.from_agent(self.agent) is None:
            added.append(Durability(name=self._policy.names.agent))

        async def converse(session: Session) -> AgentRunResult[Output]:
            tools = Tools(session)
            models = Models(session, tools)
            conversation.set(Conversation(session, models))
            capabilities = [Recording(models, tools), *added]
            # Calls are numbered in order, which concurrent tools would not keep.
            with replay_scope(), Agent.parallel_tool_call_execution_mode("sequential"):
                result: AgentRunResult[Output]
                result = await self.agent.run(prompt, capabilities=capabilities, **options)
            models.transcript.settle(result.new_messages())
            return result

        session, result = self._converse(run, task, converse)
        result.output = session.answer(result.output)
        return result

    async def arun(
        self, run: Context, prompt: Prompt = None, /, **options: Any
    ) -> AgentRunResult[Output]:
        """As `run`, for an async tool of another durable agent."""
        return await self._from_tool(lambda: self.run(run, prompt, **options))


def _digest(prompt: Any, options: dict[str, Any]) -> str:
    history = options.get("message_history") or getattr(options.get("conversation"), "messages", ())
    said = [
        getattr(part, "content", None) or getattr(part, "args", None)
        for message in history
        for part in message.parts
    ]
    return digest([prompt, said])
