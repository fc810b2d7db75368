"""Example workflows to copy. docs/examples.md describes them.

In each package, `workflow` is the example itself, `world` sets up and changes the other side, and
`story` stages a run for the demo. `world.set_up(sandbox, folder)` returns the workflow's input.
"""
