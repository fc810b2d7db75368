"""What needs a person, and who has taken it on."""
