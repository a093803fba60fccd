"""The loops around the core: starts, the optimiser, the race between starts, and placing new rows."""
