"""Recovery drills: break a workflow on purpose, on a scratch database, and say what went wrong."""
