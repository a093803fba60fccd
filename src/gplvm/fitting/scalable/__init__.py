"""Fits that read their table a block at a time."""
