"""Backups of the stand-alone site."""
