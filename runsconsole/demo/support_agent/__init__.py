"""A Pydantic AI agent that settles a support ticket. It needs the `agents` extra.

`workflow` is the example itself, `world.set_up(sandbox, folder)` prepares the other side and
returns the workflow's input, and `story` stages a run for the demo.
"""
