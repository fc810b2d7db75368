"""Stand-ins for outside services, run as one process on loopback, with switchable faults."""
