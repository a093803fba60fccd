"""The default demo: map handwritten digits, restore the lost pixels of new ones, and say how well that went."""

from pathlib import Path
from typing import Any, NamedTuple

import typer

import gplvm
from gplvm.runtime.atomic import replacing

_SIDE = 8  # pixels
_DARKEST = 16  # the value of a black pixel
_N_FITTED = 500
_N_NEW = 200
# A default fit tries larger sizes and more starts, which predict a little better and take several times as long.
_N_DIMENSIONS = 10
_N_INDUCING = 50
_MAX_EVALUATIONS = 150
_NEIGHBOURS = 5  # of the baseline, as in scikit-learn's KNNImputer


class _Restoration(NamedTuple):
    """Digits that the fit never saw. Each array is (N, 64)."""

    truth: Any
    damaged: Any
    filled: Any
    std: Any


def map_digits(output: Path) -> None:
    """Write a page, a figure and the data, and print the findings."""
    import numpy as np
    from sklearn.datasets import load_digits

    from gplvm.io import tables

    rng = np.random.default_rng(0)
    table = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "digit"})
    table = table.iloc[rng.permutation(len(table))].reset_index(drop=True)
    fitted = table[:_N_FITTED]
    pixels = fitted.drop(columns="digit")
    labels = fitted["digit"].astype(str)
    new = table[_N_FITTED : _N_FITTED + _N_NEW].sort_values("digit", kind="stable")

    paths = [output / name for name in ("report.html", "digits.png", "digits.csv")]
    with replacing(*paths) as (page_draft, figure_draft, table_draft):
        typer.echo(f"Mapping {_N_FITTED} handwritten digits of {_SIDE} x {_SIDE} pixels, without their labels.")
        model = gplvm.BayesianGPLVM(
            _N_DIMENSIONS, n_inducing=_N_INDUCING, n_starts=1, max_iter=_MAX_EVALUATIONS, random_state=0
        ).fit(pixels)
        assessment = gplvm.assess(model, pixels)
        typer.echo(assessment)

        truth = new[pixels.columns].astype(float)
        damaged = truth.mask(rng.random(truth.shape) < 0.5)
        filled, std = model.impute(damaged, return_std=True)
        restoration = _Restoration(truth.to_numpy(), damaged.to_numpy(), filled.to_numpy(), std.to_numpy())
        typer.echo(_picture_in_words(model, pixels.to_numpy(), labels.to_numpy()))
        typer.echo(_restoration_in_words(restoration, pixels.to_numpy()))

        _, examples = np.unique(new["digit"], return_index=True)
        _figure(model, labels, restoration, examples).savefig(figure_draft, dpi=110)
        report = gplvm.explore(
            model, pixels, labels=labels, image_shape=(_SIDE, _SIDE), assessment=assessment, title="Handwritten digits"
        )
        report.save(page_draft)
        tables.write_table(fitted, table_draft)
    page, figure, data = paths
    typer.echo(f"Wrote {figure}, and {page}: open it in a browser, and drag over the map.")
    typer.echo(f"Try next: gplvm fit {data} -o out --label digit --image {_SIDE}x{_SIDE} -q {_N_DIMENSIONS}")


def _picture_in_words(model: Any, pixels: Any, labels: Any) -> str:
    """Say how often a digit's nearest neighbour is of its class, in the picture and in two principal components."""
    from scipy.spatial import KDTree

    def agreement(points: Any) -> float:
        _, nearest = KDTree(points).query(points, k=2)
        return (labels[nearest[:, 1]] == labels).mean()

    ours = agreement(gplvm.project(model)[["map_x", "map_y"]].to_numpy())
    linear = agreement(gplvm.PCA(2).fit_transform(pixels))
    return f"In the picture, {ours:.0%} of the digits lie next to one of their own kind. In PCA's, {linear:.0%} do."


def _restoration_in_words(restoration: _Restoration, training: Any) -> str:
    """Compare the fills with those of nearest neighbours and of the mean, and check their intervals."""
    import numpy as np
    from sklearn.impute import KNNImputer

    from gplvm.maps.skill import in_normal_interval

    truth, damaged, filled, std = restoration
    hidden = np.isnan(damaged) & (training.std(0) > 0)

    def rmse(fills: Any) -> float:
        return np.sqrt(np.mean((fills - truth)[hidden] ** 2))

    by_neighbours = KNNImputer(n_neighbors=_NEIGHBOURS).fit(training).transform(damaged)
    coverage = in_normal_interval(truth - filled, std)[hidden].mean()
    return (
        f"{len(truth)} new digits lost half their pixels, which run from 0 to {_DARKEST}. The fills' RMS error is "
        f"{rmse(filled):.2f}, against {rmse(by_neighbours):.2f} for {_NEIGHBOURS} nearest neighbours and "
        f"{rmse(training.mean(0)):.2f} for the mean. Their 90% intervals hold {coverage:.0%}."
    )


def _figure(model: Any, labels: Any, restoration: _Restoration, examples: Any) -> Any:
    """Draw the picture, and beside it the restoration of the `examples`, one to a row."""
    import matplotlib.pyplot as plt
    import numpy as np

    figure, (left, *strips) = plt.subplots(
        1, 5, figsize=(10.5, 6.2), width_ratios=(9, 1, 1, 1, 1), layout="constrained"
    )
    gplvm.plot.latent(model, labels, ax=left)
    left.set_title(f"{len(labels)} digits, mapped without their labels", size="medium")

    greys = plt.get_cmap("gray_r").with_extremes(bad="#f6c9b8")
    panels = [
        ("new, half\nhidden", restoration.damaged, greys, _DARKEST),
        ("filled", restoration.filled, greys, _DARKEST),
        ("error\nbars", restoration.std, "Blues", _DARKEST / 2),
        ("truth", restoration.truth, greys, _DARKEST),
    ]
    for ax, (title, values, colours, largest) in zip(strips, panels, strict=True):
        images = values[examples].reshape(-1, _SIDE, _SIDE)
        spaced = np.pad(images, ((0, 0), (0, 1), (0, 0)))
        ax.imshow(spaced.reshape(-1, _SIDE)[:-1], colours, vmin=0, vmax=largest)
        ax.set_title(title, size="medium")
        ax.set_axis_off()
    return figure
