"""Starting a run in the browser."""
