"""Climbing an objective over all its rows together."""
