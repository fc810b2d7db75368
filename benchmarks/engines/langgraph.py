"""LangGraph, with its PostgreSQL checkpointer and durability="sync". It has no queue of its own."""

import operator
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool

from benchmarks.trial import PARALLEL


class State(TypedDict):
    count: int
    done: Annotated[int, operator.add]


def _compiled(*, fan_out):
    options = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": 0}
    pool = ConnectionPool(os.environ["DATABASE_URL"], kwargs=options, min_size=PARALLEL, open=True)
    saver = PostgresSaver(pool)
    saver.setup()
    graph = StateGraph(State).add_node("step", lambda state: {"done": 1})
    if fan_out:
        graph.add_conditional_edges(START, lambda s: [Send("step", s)] * s["count"])
    else:
        graph.add_edge(START, "step")
        graph.add_conditional_edges("step", lambda s: "step" if s["done"] < s["count"] else END)
    return graph.compile(checkpointer=saver)


def _invoke(graph, count):
    config = {
        "configurable": {"thread_id": str(uuid.uuid4())},
        "recursion_limit": count + 10,
        "max_concurrency": PARALLEL,
    }
    assert graph.invoke({"count": count, "done": 0}, config, durability="sync")["done"] == count


def _one_run(graph, count):
    _invoke(graph, 100)
    began = time.time()
    _invoke(graph, count)
    return count / (time.time() - began)


def steps(count):
    return _one_run(_compiled(fan_out=False), count)


def items(count):
    return _one_run(_compiled(fan_out=True), count)


def short_runs(count):
    graph = _compiled(fan_out=False)
    _invoke(graph, 100)
    began = time.time()
    with ThreadPoolExecutor(PARALLEL) as pool:
        list(pool.map(lambda _: _invoke(graph, 3), range(count)))
    return count / (time.time() - began)
