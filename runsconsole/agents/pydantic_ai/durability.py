"""This engine, as Pydantic AI's interface for durable engines knows it.

Through it capabilities learn that their run is replayed, and have their durable operations
recorded. Model and tool calls are left to `Recording`: the base class would refuse toolsets without
an id and models that are given to a run, and it cannot tell a write from a read.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

from pydantic_ai import RunContext
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.durable_exec import (
    JSON_CODEC,
    BaseDurabilityCapability,
    DurabilityEngineSpec,
    DurableOperationBackend,
    DurableOperationId,
    JournalCallableOperationBackend,
    RoleBasedOperationConfig,
    conversation_id_from_run_id,
    record_durable_unit,
)
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestContext

from runsconsole.agents import outcomes, tool_calls
from runsconsole.agents.live import under_way
from runsconsole.agents.pydantic_ai.models import Models
from runsconsole.agents.session import Session


class Conversation(NamedTuple):
    session: Session
    models: Models


conversation: ContextVar[Conversation | None] = ContextVar("pydantic_ai", default=None)


def _current() -> Conversation:
    found = conversation.get()
    assert found is not None
    return found


class Steps(JournalCallableOperationBackend[None]):
    """Each durable operation of a capability is a step."""

    async def execute(
        self,
        *,
        operation_id: DurableOperationId,
        name: str,
        body: Callable[[], Awaitable[object]],
        cache_key: tuple[object, ...],
        config: None,
    ) -> object:
        if under_way.get():  # It is part of a tool's call.
            return await body()
        executed = False

        async def attempt() -> Any:
            nonlocal executed
            executed = True
            return outcomes.returned(await body())

        record = await tool_calls.hook(_current().session, name.rpartition("__")[2], attempt)
        record_durable_unit(executed=executed)
        return outcomes.value_of(record)


class Durability(BaseDurabilityCapability[Any]):
    """`DurableAgent` adds it to each run, unless the agent was built with one."""

    engine_spec = DurabilityEngineSpec(
        engine_name="Runs Console",
        durable_unit_noun="step",
        durable_container_noun="workflow",
        codec=JSON_CODEC,
        wrapped_toolset_kinds=frozenset(),
        journal_discovery=False,
        sequential_tools_in_durable_context=True,
    )

    @property
    def in_durable_context(self) -> bool:
        return conversation.get() is not None

    def get_durable_operation_backend(self) -> DurableOperationBackend[Any]:
        config = RoleBasedOperationConfig(model=None, event=None, capability=None, tool=None)
        return Steps(agent_name=self.name, config=config)

    def get_default_run_id(self) -> str | None:
        return str(_current().session.id) if self.in_durable_context else None

    def get_default_conversation_id(self, run_id: str) -> str | None:
        return conversation_id_from_run_id(run_id) if self.in_durable_context else None

    async def durable_sleep(self, seconds: float) -> None:
        """A resume does not wait again between responses that it only reads back."""
        if not _current().models.calls.replaying:
            await super().durable_sleep(seconds)

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        response: ModelResponse = await handler(request_context)
        return response

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """It is innermost, so no other hook has changed the response yet."""
        if not self.in_durable_context or under_way.get():
            return response
        return await _current().models.keep_stand_in(ctx, response)

    def _bind_to_agent(self, agent: AbstractAgent[Any, Any]) -> None:
        """No toolset is registered, since no call leaves this process."""

    def _bind_models(self, agent: AbstractAgent[Any, Any]) -> None:
        if agent.model is not None:
            super()._bind_models(agent)

    def _find_model_id(self, model: Model) -> str | None:
        """Any model will do for an operation, since none has to be rebuilt elsewhere."""
        if model is self._models_by_id.get("default"):
            return None
        self.register_model(name := f"given to the run: {model.model_id}", model)
        return name
