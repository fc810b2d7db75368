"""What a workflow is written with. Nothing here needs Django to be set up."""
