"""One module an engine. Each trial is a process of its own, on an empty database."""
