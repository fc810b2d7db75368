"""What a run has done: checkpoints, effects, items, assumptions, artifacts and audit trail."""
