"""Principal trees: branching curves through the cells, which give pseudotime from a root, lineages and fates.

They are not GPLVMs. `tree` is the model, `em` fits it, and `graph` gives it a start. `bagging` fits an `ensemble` of
them to the principal `components` of the genes, and `ends` finds which branches are lineages. `trajectory` joins those
steps, and `fates` and `lineages` read the result.
"""
