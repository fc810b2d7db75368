"""What may be done to a run, by whom, and doing it."""
