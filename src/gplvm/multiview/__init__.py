"""Several views of the same rows: one latent space, and a mapping for each (Damianou et al., 2012)."""
