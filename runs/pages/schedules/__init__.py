"""The pages on which schedules are read and managed."""
