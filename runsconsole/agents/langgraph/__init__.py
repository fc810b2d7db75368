"""The adapter for LangGraph."""

from runsconsole.agents.durable import require

require("langgraph", "LangGraph", extra="langgraph")

from runsconsole.agents.langgraph.graph import DurableGraph  # noqa: E402

__all__ = ["DurableGraph"]
