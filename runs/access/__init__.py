"""Accounts, their roles, second factors and API tokens, and the record of changes to them."""
