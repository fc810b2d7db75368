"""The console's views. Each parses a request, calls one service, and renders."""
