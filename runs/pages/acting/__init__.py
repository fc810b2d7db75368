"""Taking a recovery action: its preview, its form and its receipt."""
