"""What the management commands share: refusals, output and progress."""
