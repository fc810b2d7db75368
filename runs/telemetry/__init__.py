"""Logs and spans that say which run they belong to."""
