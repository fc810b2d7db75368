"""`DurableGraph`: an existing LangGraph graph, run inside a workflow.

The ledger takes the place of the graph's checkpointer. Each pass runs a copy of the graph from its
start, in which every node gives its recorded update if it has one.
"""

import copy
from dataclasses import replace
from typing import Any, Unpack

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.graph.state import CompiledStateGraph

from runs.authoring.context import Context
from runs.authoring.errors import WorkflowMistake
from runs.serialization.plain import digest
from runsconsole.agents.deps import summarise
from runsconsole.agents.durable import Durable, Options
from runsconsole.agents.langgraph import nodes, updates
from runsconsole.agents.langgraph.listener import Listener
from runsconsole.agents.langgraph.tools import Tools
from runsconsole.agents.langgraph.walk import Walk, walking
from runsconsole.agents.session import Session, Task

Graph = CompiledStateGraph[Any, Any, Any, Any]


class DurableGraph(Durable):
    def __init__(self, graph: Graph, name: str | None = None, **options: Unpack[Options]) -> None:
        if not isinstance(graph, CompiledStateGraph):
            raise TypeError("DurableGraph takes what StateGraph.compile() or create_agent returns.")
        super().__init__(name or (graph.name if graph.name != "LangGraph" else None), **options)
        self.graph = graph
        self._tools: list[Tools] = []
        self._nodes: set[str] = set()
        self._recorded = self._copy_of(graph)

    def run(
        self, run: Context, given: Any, /, config: RunnableConfig | None = None, **options: Any
    ) -> Any:
        """Run the graph to its final state. `options` are those of `invoke`, such as `context`."""
        configurable = dict((config or {}).get("configurable") or {})
        if self.graph.checkpointer and "thread_id" in configurable:
            raise WorkflowMistake(
                "A durable graph keeps its state in the run, and reads and writes no thread. "
                "Leave out thread_id, and give earlier messages in the input."
            )
        context = options.get("context")
        deps = summarise([context, configurable] if configurable else context)
        keys = updates.message_keys(self.graph)
        task = Task(updates.gist(given), digest(updates.essence(given)), deps)

        async def converse(session: Session) -> Any:
            walking.set(Walk(session))
            session.tools.update(self._nodes)
            signatures = {name: of for each in self._tools for name, of in each.signatures()}
            await session.assume(1, signatures)
            # Calls are numbered in order, which concurrent nodes would not keep.
            ours = RunnableConfig(callbacks=[Listener()], max_concurrency=1)
            first = updates.with_ids(given, keys, session.next_id, recorded=False)
            return await self._recorded.ainvoke(first, merge_configs(config, ours), **options)

        session, state = self._converse(run, task, converse)
        session.answer(updates.gist(state))
        return state

    async def arun(
        self, run: Context, given: Any, /, config: RunnableConfig | None = None, **options: Any
    ) -> Any:
        """As `run`, for an async tool of another durable agent."""
        return await self._from_tool(lambda: self.run(run, given, config, **options))

    def _copy_of(self, graph: Graph) -> Graph:
        builder = copy.copy(graph.builder)
        builder.nodes = {
            # The engine times each call, and a node's own limit would run on through a resume.
            name: replace(spec, runnable=self._node(graph, name, spec.runnable), timeout=None)
            for name, spec in builder.nodes.items()
            if not (spec.is_error_handler and name.startswith("__"))  # compile() adds it again
        }
        builder.branches = copy.copy(builder.branches)
        for start, branches in graph.builder.branches.items():
            builder.branches[start] = {
                name: spec._replace(path=nodes.router(name, spec.path))
                for name, spec in branches.items()
            }
        return builder.compile(store=graph.store, name=graph.name).with_config(graph.config)

    def _node(self, graph: Graph, name: str, runnable: Any) -> nodes.Node:
        keys = updates.message_keys(graph)
        body: nodes.Body
        if isinstance(runnable, CompiledStateGraph):
            body = nodes.subgraph(self._copy_of(runnable))
        elif Tools.can_take(runnable):
            self._tools.append(body := Tools(runnable))
        else:
            body = nodes.Recorded(name, runnable, keys, graph.channels)
            if body.is_the_users:
                self._nodes.add(name)
        stops = graph.interrupt_before_nodes, graph.interrupt_after_nodes
        before, after = (each == "*" or name in each for each in stops)
        return nodes.Node(name, body, keys, stops_before=before, stops_after=after)
