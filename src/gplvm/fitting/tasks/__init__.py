"""Fitting and conditioning a multi-output model."""
