"""Django admin: history to read, and roles and tokens to manage."""

# ruff: noqa: F401 - importing them registers them
from runs.admin import grants, history, installation, shared_writes
