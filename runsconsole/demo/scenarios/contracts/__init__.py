"""Extracts clauses from a folder of documents that may change while it is read."""
