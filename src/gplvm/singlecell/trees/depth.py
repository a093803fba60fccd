"""The direction among the genes in which a cell moves when it is captured or sequenced less well.

Normalising by the total does not remove it, since a shallow cell has more dropouts. It is often the first principal
component. But depth can also change with development, and regressing it out would then remove time. So each gene's
slope on depth is regularised, as in Hafemeister and Satija (2019): it is replaced by a smooth function of how well the
gene is detected. What is particular to a gene, and so may be biology, stays in the data.
"""

import numpy as np

from gplvm.singlecell.inputs.detection import find_detection

# In a smaller panel, the genes that a cell detects say more of its type than of its depth. The smooth function, with
# under ten genes for each coefficient, could also follow single genes.
FEWEST_GENES_FOR_DEPTH = 40


def smoothed_depth_effects(values: np.ndarray, standardised: np.ndarray) -> np.ndarray:
    """Each standardised gene's slope on a cell's mean expression. All are zero if there is no sign of dropouts."""
    n_genes = values.shape[1]
    detection = find_detection(values)
    if n_genes < FEWEST_GENES_FOR_DEPTH or not detection.has_dropouts:
        return np.zeros(n_genes)

    means = np.ma.masked_invalid(values).mean(0).filled(0)
    centred = np.nan_to_num(values - means)
    depths = centred.mean(1)
    slopes = depths @ standardised / (depths @ depths + 1e-300)

    stds = centred.std(0)
    varies = stds > 0
    levels = (means - detection.floors)[varies] / stds[varies]
    regressors = np.column_stack([np.vander(detection.rates[varies], 3), levels])
    effects = np.zeros(n_genes)
    effects[varies] = regressors @ np.linalg.lstsq(regressors, slopes[varies])[0]
    return effects
