"""`runsconsole demo`: stages the invoice story, tells it, and guides a visitor through it."""
