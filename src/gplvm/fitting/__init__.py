"""Making a fitted map. `fit.py` is the place to start reading."""
