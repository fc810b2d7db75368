"""Django admin: history to read, and roles to manage."""

from runs.admin import grants, history  # noqa: F401 - importing them registers them
