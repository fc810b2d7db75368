"""Resets a customer's credentials on the strength of an identity check that ages."""
