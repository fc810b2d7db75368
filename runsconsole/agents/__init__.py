"""Makes a Pydantic AI agent durable. It needs the extra: `pip install "runs-console[agents]"`."""

from importlib.util import find_spec

if find_spec("pydantic_ai") is None:
    raise ImportError(
        'Agents need Pydantic AI: pip install "runs-console[agents]"', name="pydantic_ai"
    )

from runsconsole.agents.agent import DurableAgent
from runsconsole.agents.keys import operation, pass_key

__all__ = ["DurableAgent", "operation", "pass_key"]
