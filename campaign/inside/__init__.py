"""What runs in the processes under test. Nothing else in the campaign imports the engine."""
