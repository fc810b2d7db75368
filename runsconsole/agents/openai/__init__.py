"""The adapter for the OpenAI Agents SDK."""

from runsconsole.agents.durable import require

require("agents", "the OpenAI Agents SDK", extra="openai-agents")

from runsconsole.agents.openai.agent import DurableAgent  # noqa: E402

__all__ = ["DurableAgent"]
