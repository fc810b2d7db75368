"""How well runs recover, in figures."""
