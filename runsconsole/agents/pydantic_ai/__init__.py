"""The adapter for Pydantic AI."""

from runsconsole.agents.durable import require

require("pydantic_ai", "Pydantic AI", extra="agents")

from runsconsole.agents.pydantic_ai.agent import DurableAgent  # noqa: E402
from runsconsole.agents.pydantic_ai.durability import Durability  # noqa: E402

__all__ = ["Durability", "DurableAgent"]
