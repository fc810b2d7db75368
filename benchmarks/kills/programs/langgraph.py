"""LangGraph: a node that makes one write a turn, with each checkpoint saved before the next."""

import os
import sys
import time
from typing import TypedDict

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import END, START, StateGraph

from benchmarks.kills.programs import accounts

VARIANT = sys.argv[1]


class State(TypedDict):
    posted: int


def post(state):
    accounts.post_invoice(state["posted"], look_first=VARIANT != "plain")
    return {"posted": state["posted"] + 1}


def after_post(state):
    return "post" if state["posted"] in accounts.INVOICES else END


if __name__ == "__main__":
    if VARIANT == "wait":  # Until whatever the last process sent has landed.
        time.sleep(accounts.TIMEOUT)
    builder = StateGraph(State).add_node(post).add_edge(START, "post")
    builder.add_conditional_edges("post", after_post)
    config = {
        "configurable": {"thread_id": "invoices"},
        "recursion_limit": len(accounts.INVOICES) + 10,
    }
    with PostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as saver:
        saver.setup()
        given = None if saver.get(config) else {"posted": 0}  # None resumes the thread.
        builder.compile(checkpointer=saver).invoke(given, config, durability="sync")
    print([])
