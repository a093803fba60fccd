"""Example data. Each function returns a DataFrame of measurements, and a Series of labels to colour by."""

import numpy as np
import pandas as pd
import pooch
from sklearn.datasets import make_s_curve

__all__ = ["oil_flow", "s_curve"]

_OIL_ADDRESS = (
    "https://raw.githubusercontent.com/lawrennd/datasets_mirror/"
    "2eb6dce7501464457465facc7ef9334250efe4b4/three_phase_oil_flow/"
)
_OIL_FILES = {
    "DataTrn.txt": "sha256:ff1aeeceb204de936990bc22cc9d0e4ca7094e993a6d723509c60be0b0f2a136",
    "DataTrnLbls.txt": "sha256:15e5ce14ca8054ca34b984b8da7d8ffeff682f86af2772911e9deccdd4d438c0",
}


def s_curve(n_rows: int = 400, *, noise: float = 0.05, random_state: int | None = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Generated points on a sheet that is bent into an S, and each one's position along the S.

    Examples
    --------
    >>> Y, position = s_curve(100)
    >>> Y.shape
    (100, 3)
    """
    points, position = make_s_curve(n_rows, noise=noise, random_state=random_state)
    return pd.DataFrame(points, columns=["x", "y", "z"]), pd.Series(position, name="position")


def oil_flow() -> tuple[pd.DataFrame, pd.Series]:
    """Twelve simulated gamma-ray readings across a pipeline for 1000 flows, and each one's flow regime.

    From Bishop and James (1993). The files are downloaded once and checked. They are kept in
    your cache folder, or in the folder that the environment variable GPLVM_CACHE names.
    """
    store = pooch.create(pooch.os_cache("gplvm"), _OIL_ADDRESS, registry=_OIL_FILES, env="GPLVM_CACHE")
    try:
        readings, one_hot = (np.loadtxt(store.fetch(name)) for name in _OIL_FILES)
    except OSError as error:
        raise OSError(
            f"Could not fetch the oil flow data ({type(error).__name__}). Check your connection, or put "
            f"{' and '.join(_OIL_FILES)} from {_OIL_ADDRESS} into {store.abspath}."
        ) from error
    regimes = np.array(["homogeneous", "annular", "stratified"])[one_hot.argmax(1)]
    return pd.DataFrame(readings, columns=[f"x{d + 1}" for d in range(12)]), pd.Series(regimes, name="regime")
