"""What an MCP server's answer proves about a tool's write. The first row that fits decides."""

import traceback
from collections.abc import Iterable
from enum import Enum, auto

from runsconsole.effects.outcomes import DECLINED, HAPPENED, REFUSED, UNKNOWN, Rule, first_match

_CLIENTS = ("pydantic_ai.mcp", "langchain.mcp", "langchain_mcp_adapters")


class ToolError(Exception):
    """A result with `isError`."""


class Fact(Enum):
    RESULT = auto()
    MISFIT = auto()
    ERROR_RESULT = auto()
    TRUSTED_ERROR_RESULT = auto()


# The clauses are those of the revision 2026-07-28.
RULES = (
    Rule(
        "Arguments that do not fit the tool's `inputSchema`",
        DECLINED,
        "No call is sent",
        given=Fact.MISFIT,
    ),
    Rule("A result", HAPPENED, "Base protocol, Result Responses", given=Fact.RESULT),
    Rule(
        "A result with `isError`, from a tool with `trust_errors=True`",
        DECLINED,
        "Your word",
        given=Fact.TRUSTED_ERROR_RESULT,
    ),
    Rule(
        "Any other result with `isError`",
        UNKNOWN,
        "Tools, Error Handling: it covers API failures too",
        given=Fact.ERROR_RESULT,
    ),
    Rule(
        "Error -32020 or -32022: wrong headers or protocol version",
        REFUSED,
        "Streamable HTTP, Protocol Version Header",
        {-32020, -32022},
    ),
    Rule(
        "Error -32700, or -32600 to -32603",
        UNKNOWN,
        "Base protocol, Error Codes: general failures, which SDKs also give after the tool ran",
        {-32700, *range(-32603, -32599)},
    ),
    Rule(
        "HTTP 202, another content type, or a result that fails its `outputSchema`",
        UNKNOWN,
        "Streamable HTTP, Sending Messages; Tools, Output Schema: not a valid answer",
        (),  # The client library reports these under the codes above, or with none.
    ),
    Rule("Any other error, a timeout or a lost connection", UNKNOWN, "Base protocol, Error Codes"),
)


def rule_for(errors: Iterable[BaseException], *, trust_errors: bool) -> Rule | None:
    """The row that fits an error and its causes. None if none of them is from an MCP call."""
    rules, error_result = [], False
    for error in errors:
        # By name, so that the MCP libraries need not be installed.
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if kinds & {"MCPError", "McpError"}:
            rules.append(first_match(RULES, getattr(error, "code", None)))
        elif "ToolError" in kinds or _is_from_toolset(error):
            error_result = True
    if rules:
        return next((rule for rule in rules if rule.outcome is UNKNOWN), rules[0])
    fact = Fact.TRUSTED_ERROR_RESULT if trust_errors else Fact.ERROR_RESULT
    return first_match(RULES, None, [fact]) if error_result else None


def _is_from_toolset(error: BaseException) -> bool:
    """Only its origin tells a server's error from a tool's or a hook's own word to the model."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    raised_in = frames[-1].f_globals.get("__name__", "") if frames else ""
    return raised_in.startswith(_CLIENTS)
