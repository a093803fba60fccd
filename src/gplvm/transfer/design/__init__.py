"""Batch Bayesian optimisation: the one optimiser of experiments, under both `suggest` and `Campaign`.

What may be run:   `factors`, `constraints`, `region`, `space`, and `settings`, which checks their descriptions
What is wanted:    `goals`, and `hypervolume`, which makes one utility of them
What is known:     `responses`, `failures`, `fidelities`, `extrapolation`
The optimiser:     `batches`, which calls `shortlist` and `acquisition`; before there is a model, `space_filling`
From a model:      `suggest`, whose arguments `requests` and `output_constraints` read
"""
