"""Runs as a program sees them: plain data in and out. The REST API is a skin on this.

Each function takes a `user`, whose roles then hold. Without one, the caller is trusted code.
"""
