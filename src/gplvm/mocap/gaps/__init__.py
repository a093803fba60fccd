"""Filling gaps in markers, without a skeleton."""
