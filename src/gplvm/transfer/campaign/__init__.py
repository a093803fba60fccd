"""A campaign of experiments: batch Bayesian optimisation of several responses, run from one growing sheet.

Its runs:        `sheet`, which calls `percentages` and `typing_errors`
Its models:      `surrogates`, which calls `fitter` and `warping`
The next batch:  `campaign`, which calls the optimiser in `transfer.design`, and `reasons`
Reports:         `checking`, which calls `held_out`, `effects` and `verdicts`; `page`, which calls `figures`
"""
