"""Logging in to the stand-alone site. A host project keeps its own rules."""
