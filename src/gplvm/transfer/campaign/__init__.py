"""A campaign of experiments, run from one growing sheet."""
