"""Books a meeting: one write that can be looked up, and one that cannot."""
