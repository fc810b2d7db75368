"""The metrics page, and the address that Prometheus reads."""
