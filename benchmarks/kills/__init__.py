"""The kill test: the same writes and the same kills for us and each peer."""
