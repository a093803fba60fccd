"""Pure JAX functions: kernels, their expectations, priors, objectives and the posterior."""
