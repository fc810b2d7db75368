"""Executes runs. docs/architecture.md has the map and the lock order."""
