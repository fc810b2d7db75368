"""Logs and spans that say which run they belong to. All of it imports before Django is set up."""
