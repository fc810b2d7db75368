"""The authoring API, the engine, the state machine, recovery and the run pages."""
