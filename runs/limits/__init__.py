"""Limits on how much runs at once, how fast, and for how long."""
