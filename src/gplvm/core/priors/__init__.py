"""Priors on the latent points."""
