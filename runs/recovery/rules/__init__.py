"""For each action, a pure function: when it is legal, at which tier, and its preview."""
