"""Requests for approval, and who may decide them."""
