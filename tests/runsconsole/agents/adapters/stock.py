"""One support agent in each framework, as its own manual would write it, with no word of us."""

import asyncio
import warnings

import httpx

INSTRUCTIONS = "You settle support tickets."
MODEL = "gpt-4o-mini"
http = httpx.Client(trust_env=False, timeout=300)


def shop_tools(bank):
    def find_order(order: int) -> str:
        """Say what became of an order."""
        http.get(bank, params={"key": f"order-{order}"})
        return "damaged"

    def refund(order: int, cents: int) -> dict:
        """Give the customer money back."""
        headers = {"Idempotency-Key": f"refund-{order}"}
        reply = http.post(bank, json={"order": order, "cents": cents}, headers=headers)
        return {"receipt": reply.raise_for_status().json()["id"]}

    return [find_order, refund]


def openai_client(url):
    from openai import AsyncOpenAI

    return AsyncOpenAI(base_url=url, api_key="unused", max_retries=0)


def pydantic_ai_agent(url, tools, mcp=None):
    from pydantic_ai import Agent
    from pydantic_ai.mcp import MCPToolset
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=openai_client(url)))
    toolsets = [MCPToolset(mcp, init_timeout=60)] if mcp else []
    return Agent(model, instructions=INSTRUCTIONS, tools=tools, toolsets=toolsets)


def langchain_model(url):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=MODEL, base_url=url, api_key="unused", max_retries=0, stream_usage=True)


def langgraph_agent(url, tools, mcp=None, **options):
    from langchain.agents import create_agent

    if mcp:
        with warnings.catch_warnings(action="ignore"):
            from langchain.mcp import MCPAdapter
        tools = [*tools, *asyncio.run(MCPAdapter(mcp).list_tools())]
    return create_agent(langchain_model(url), tools, system_prompt=INSTRUCTIONS, **options)


def openai_agent(url, tools, mcp=None, name="Support", **options):
    from agents import Agent, OpenAIChatCompletionsModel, function_tool, set_tracing_disabled
    from agents.mcp import MCPServerStreamableHttp

    set_tracing_disabled(True)
    servers = [MCPServerStreamableHttp({"url": mcp}, client_session_timeout_seconds=60)]
    return Agent(
        name=name,
        instructions=INSTRUCTIONS,
        model=OpenAIChatCompletionsModel(MODEL, openai_client(url)),
        tools=[tool if hasattr(tool, "name") else function_tool(tool) for tool in tools],
        mcp_servers=servers if mcp else [],
        **options,
    )
