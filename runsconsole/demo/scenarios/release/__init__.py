"""Releases a branch: reviewed notes, test evidence that can go stale, and a deploy to undo."""
