"""The latent-variable multi-output Gaussian process, behind `LVMOGP`, campaigns and process models.

Task p has y = f(x, h_p) + noise, with a Gaussian process f and a learnt latent position h_p.

The model:      `kernel`, `hyperpriors`, `objective`
Its data:       `rows`, `inputs`, `units`, `descriptors`, `arrangement`
A fit:          `fit`, which calls `initialise` and `optimise`, and `differences` for many finite differences
The posterior:  `prior`, `conditioning`, `posterior`, and `fitted`, which adds the user's names and units
New tasks:      `new_tasks`, `particles`, `sampling`
Questions:      `predictor` for one task's moments, and `input_importance`
"""
