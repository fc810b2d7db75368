"""`DurableAgent`: an existing agent of the OpenAI Agents SDK, run inside a workflow."""

from dataclasses import replace
from typing import Any, Unpack

from agents import Agent, RunConfig, Runner, RunResult, TResponseInputItem

from runs.authoring.context import Context
from runs.authoring.errors import WorkflowMistake
from runs.serialization.plain import digest
from runsconsole.agents.deps import summarise
from runsconsole.agents.durable import Durable, Options
from runsconsole.agents.openai import runner
from runsconsole.agents.openai.team import Team
from runsconsole.agents.session import Session, Task

Prompt = str | list[TResponseInputItem]


class DurableAgent(Durable):
    def __init__(self, agent: Agent[Any], name: str | None = None, **options: Unpack[Options]):
        super().__init__(name or agent.name, **options)
        self.agent = agent

    def run(self, run: Context, prompt: Prompt, /, **options: Any) -> RunResult:
        """Run the agent to its answer. `options` are those of `Runner.run`, such as `context`."""
        if options.get("session") is not None:
            raise WorkflowMistake(
                "A session would be read and added to on each resume. Leave it out, and give "
                "earlier turns in the prompt, from result.to_input_list()."
            )
        last = prompt if isinstance(prompt, str) or not prompt else prompt[-1]
        goal = last.get("content", last) if isinstance(last, dict) else last
        task = Task(goal, digest(prompt), summarise(options.get("context")))
        given = options.pop("run_config", None) or RunConfig()
        config = RunConfig(**given) if isinstance(given, dict) else replace(given)
        runner.install()

        async def converse(session: Session) -> RunResult:
            async with Team(session, self.agent) as team:
                agent, recorded = team.begin(self.agent, config)
                result = await Runner.run(agent, prompt, run_config=recorded, **options)
            if result.interruptions:
                raise WorkflowMistake(
                    "A tool that the provider runs asks for approval, and no reviewer can give "
                    "it. Connect to that MCP server through mcp_servers instead."
                )
            return result

        session, result = self._converse(run, task, converse)
        result.final_output = session.answer(result.final_output)
        return result

    async def arun(self, run: Context, prompt: Prompt, /, **options: Any) -> RunResult:
        """As `run`, for an async tool of another durable agent."""
        return await self._from_tool(lambda: self.run(run, prompt, **options))
