"""Carries out an action that the planner allows. Callers hold the run's lock."""
