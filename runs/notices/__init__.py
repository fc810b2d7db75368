"""Tells people, and other systems, of the changes that matter."""
