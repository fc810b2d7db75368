"""The demo: example workflows, and the sandbox services that they write to."""
