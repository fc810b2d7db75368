"""What an agent's calls are named in the ledger. Runs are resumed by them: never change one."""

import re
from dataclasses import dataclass
from typing import Any

TOOLS = "Tools of agent "
OUTCOME = "agent_outcome"
"""The key that marks a tool's recorded result as something other than a plain return value."""
VALID = re.compile(r"[\w.-]([\w .-]{0,38}[\w.-])?")


@dataclass(frozen=True)
class Names:
    agent: str

    @property
    def goal(self) -> str:
        return f"Goal of agent {self.agent}"

    @property
    def answer(self) -> str:
        return f"Answer of agent {self.agent}"

    @property
    def model_call(self) -> str:
        return f"Model call ({self.agent})"

    def tools(self, turn: int) -> str:
        """The assumption about the tools that were first offered in this turn."""
        return f"{TOOLS}{self.agent}" + (f" (from turn {turn})" if turn > 1 else "")

    def arguments(self, tool: str) -> str:
        return f"Arguments of {tool} ({self.agent})"

    def tool(self, tool: str) -> str:
        return f"Tool {tool} ({self.agent})"

    def result(self, tool: str) -> str:
        """The step that records what a tool returned, if that tool ran another agent."""
        return f"Result of {tool} ({self.agent})"

    def node(self, node: str) -> str:
        return f"Node {node} ({self.agent})"

    def hook(self, hook: str) -> str:
        return f"Hook {hook} ({self.agent})"

    def question(self, asker: str) -> str:
        return f"Question from {asker} ({self.agent})"


def did_nothing(result: Any) -> bool:
    """Whether a tool that is an effect has answered that it wrote nothing."""
    idle = ("retry", "failed", "approval", "question", "delegates")
    return isinstance(result, dict) and result.get(OUTCOME) in idle


def bookkeeping(agents: list[str]) -> str:
    """A pattern for the names of the steps that only serve a replay of these agents."""
    names = "|".join(map(re.escape, agents))
    return rf"^(Model call|(Arguments of|Result of|Hook) .+) \(({names})\)( #[0-9]+)?$"


def in_words(name: str, agents: list[str]) -> str:
    """What a call of one of these agents is to an operator. Any other name stays as it is."""
    bare = re.sub(r" #[0-9]+$", "", name)
    for agent in agents:
        names = Names(agent)
        said = {
            names.goal: "takes up its goal",
            names.model_call: "asks its model",
            names.answer: "gives its answer",
        }.get(bare)
        if tool := re.fullmatch(
            rf"(?:Tool|Node|Arguments of|Result of|Hook) (.+) \({re.escape(agent)}\)", bare
        ):
            said = f"calls {tool[1]}"
        if said:
            return f"Agent {agent} {said}"
    return name
