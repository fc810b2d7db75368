"""Buys something that needs approval, while its price, reservation and token may all change."""
