"""Draw the pictures of when-the-lasso-fails.md. Run `python -m docs.pictures.draw_recovery`."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import shrinkage
from benchmarks.recovery_designs import gaussian, leading, zhao_yu
from shrinkage.report.recovery_geometry import plot_constraints


def constraints(figure):
    X, y = gaussian(1, 200, np.array([2.0, 0.7]), correlation=0.3)
    figure.set_size_inches(11, 2.65)
    plot_constraints(X, y, axes=figure.subplots(1, 5, sharey=True))


def windows(figure):
    working, failing = figure.subplots(1, 2, sharey=True)
    X, y = zhao_yu(0, (-2, 3, 0))
    shrinkage.alpha_window(X, y, [-1, 1, 0]).plot(working, path=shrinkage.lasso_path(X, y))
    shrinkage.lasso_path(*zhao_yu(0, (2, 3, 0))).plot(failing)
    assert shrinkage.alpha_window(*zhao_yu(0, (2, 3, 0)), [1, 1, 0]) is None
    failing.set_title("No window: x2 enters first, and stays")
    for ax, corner in ((working, "upper right"), (failing, "lower right")):
        labels = [text.get_text() for text in ax.get_legend().get_texts()]
        for line, label in zip(ax.lines, labels, strict=True):  # One colour a column, in both.
            line.set(color=f"C{label[1]}", label=label)
        ax.legend(loc=corner, bbox_to_anchor=(0, 0, 1, 0.9))


def planning(figure):
    rows, frequencies = figure.subplots(1, 2)
    coef = leading(1000, np.ones(10))
    shrinkage.rows_needed(gaussian(0, 100, coef)[0], coef, 1).plot(rows)
    X, y = gaussian(0, 200, leading(1000, [1, 1, 0.7, 0.5, 0.3]))
    shrinkage.stability_selection(shrinkage.lasso_path, X, y).plot(frequencies)


def bias_and_variance(figure):
    """Summed over the coefficients, with fresh noise on fixed rows."""
    coef = leading(30, [2, -1.5, 1, 0.5])
    X = gaussian(0, 50, coef)[0]
    responses = X @ coef + np.random.default_rng(1).normal(0, 1.5, (400, 50))
    methods = {
        "Ridge": (shrinkage.ridge_path, np.geomspace(3000, 0.03, 60)),
        "Lasso": (shrinkage.lasso_path, np.geomspace(4, 0.001, 60)),
    }
    for ax, (name, (function, alphas)) in zip(
        figure.subplots(1, 2, sharey=True), methods.items(), strict=True
    ):
        fits = np.array([function(X, y, alphas=alphas).coefs for y in responses])
        bias, variance = (
            np.square(fits.mean(axis=0) - coef).sum(axis=1),
            fits.var(axis=0).sum(axis=1),
        )
        ax.plot(alphas, np.column_stack([bias, variance]), label=["squared bias", "variance"])
        ax.plot(alphas, bias + variance, color="0.15", label="their sum")
        ax.set(
            xscale="log", xlabel="alpha", title=f"{name}: least error {min(bias + variance):.2f}"
        )
        ax.invert_xaxis()
    figure.axes[0].set_ylabel("error of the coefficients")
    ax.legend()


def save(draw, folder):
    figure, raw = Figure((10, 3.5), layout="constrained"), io.BytesIO()
    draw(figure)
    figure.savefig(raw, dpi=90)
    small = Image.open(raw).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    small.save(folder / f"{draw.__name__.replace('_', '-')}.png", optimize=True)


if __name__ == "__main__":
    for picture in (constraints, windows, planning, bias_and_variance):
        save(picture, Path(__file__).parent)
