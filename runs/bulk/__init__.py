"""Recovery in bulk: select, plan, confirm; then workers take each entry's action in turn."""
