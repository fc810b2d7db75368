"""Asks the lookups whether the receivers agree with the ledger. It sends no write."""
