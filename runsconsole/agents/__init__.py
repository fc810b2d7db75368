"""Makes agents durable. docs/agents.md has the three adapters, and the extra that each needs.

The modules here are what the adapters share, and import no agent framework.
"""

from typing import TYPE_CHECKING, Any

from runsconsole.agents.keys import operation, pass_key
from runsconsole.agents.session import current_run

if TYPE_CHECKING:
    from runsconsole.agents.pydantic_ai import DurableAgent

__all__ = ["DurableAgent", "current_run", "operation", "pass_key"]


def __getattr__(name: str) -> Any:
    """Pydantic AI is imported only for those who use it."""
    if name != "DurableAgent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from runsconsole.agents.pydantic_ai import DurableAgent

    return DurableAgent
