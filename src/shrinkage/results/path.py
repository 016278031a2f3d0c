"""A sequence of models from one method."""

import dataclasses
import operator
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np

from shrinkage import inputs
from shrinkage.errors import ConvergenceWarning, InputError
from shrinkage.numerics.arrays import Floats, Indices, read_only
from shrinkage.results.base import Result, Table
from shrinkage.results.certificate import STOPPED, Certificate, Evidence
from shrinkage.results.model import Model, linear_combination

_ROWS_SHOWN = 10
_PER_STEP = ("alphas", "intercepts", "rss", "df", "loo_error", "gcv")


@dataclass(frozen=True, eq=False, repr=False)
class Path(Result):
    """One model a step. `path[i]` and `path.at(...)` give a `Model`.

    alphas: the penalties, or None for a path indexed by size.
    values: the coefficients of `columns`, one row a step. All other coefficients are zero.
    df, loo_error, gcv: ridge's degrees of freedom (less the intercept), and its exact leave-one-out
        and generalised cross-validation mean squared errors. None where they were not computed.
    """

    method: str
    alphas: Floats | None
    columns: Indices
    values: Floats
    intercepts: Floats
    rss: Floats
    evidence: Evidence
    n_columns: int
    names: inputs.Names
    df: Floats | None = None
    loo_error: Floats | None = None
    gcv: Floats | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for array in self.evidence:
            array.setflags(write=False)

    def __len__(self) -> int:
        return len(self.rss)

    def __iter__(self) -> Iterator[Model]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, step: SupportsIndex) -> Model:
        step = operator.index(step)
        if not -len(self) <= step < len(self):
            raise IndexError(f"The path has {len(self)} steps, so there is no step {step}.")
        coef = np.zeros(self.n_columns)
        coef[self.columns] = self.values[step]
        alpha = None if self.alphas is None else float(self.alphas[step])
        intercept, rss = float(self.intercepts[step]), float(self.rss[step])
        certificate = self.evidence.certificate(step)
        return Model(self.method, coef, intercept, alpha, rss, certificate, self.names)

    @property
    def sizes(self) -> Indices:
        return read_only(np.count_nonzero(self.values, axis=1))

    @property
    def gaps(self) -> Floats:
        return self.evidence.gap

    @property
    def certificates(self) -> tuple[Certificate, ...]:
        return tuple(map(self.evidence.certificate, range(len(self))))

    @property
    def coefs(self) -> Floats:
        """All coefficients, of shape (steps, p). Built each time it is asked for."""
        coefs = np.zeros((len(self), self.n_columns))
        coefs[:, self.columns] = self.values
        return read_only(coefs)

    @property
    def sparse_coefs(self) -> Any:
        """All coefficients as a CSR array."""
        from scipy.sparse import csr_array

        steps, slots = np.nonzero(self.values)
        entries = self.values[steps, slots], (steps, self.columns[slots])
        return csr_array(entries, shape=(len(self), self.n_columns))

    def at(self, *, alpha: float | None = None, size: int | None = None) -> Model:
        """The model at exactly that penalty, or the best-fitting one of exactly that size."""
        if (alpha is None) == (size is None):
            raise InputError("Give exactly one of alpha= and size=.")
        if size is not None:
            steps = np.flatnonzero(self.sizes == inputs.count(size, "size", least=0))
            if not len(steps):
                nearest = self.sizes[np.abs(self.sizes - size).argmin()]
                raise InputError(f"No step has {size} columns. The nearest size is {nearest}.")
            return self[steps[self.rss[steps].argmin()]]
        if self.alphas is None:
            raise InputError("This path has no penalties. Use size=.")
        alpha = inputs.number(alpha, "alpha")
        step = int(np.abs(self.alphas - alpha).argmin())
        if abs(self.alphas[step] - alpha) > 1e-12 * alpha:
            raise InputError(
                f"alpha {alpha!r} is not on this path, which never interpolates. The nearest is "
                f"{float(self.alphas[step])!r}; or fit again with alphas=[{alpha!r}]."
            )
        return self[step]

    def predict(self, X: Any) -> Floats:
        """Predictions of shape (rows, steps)."""
        fitted = linear_combination(X, self.names, self.n_columns, self.columns, self.values.T)
        return fitted + self.intercepts

    def plot(self, ax: Any = None) -> Any:
        """Draw each coefficient along the path, and return the matplotlib axes."""
        from shrinkage.report.plots import plot_path

        return plot_path(self, ax)

    def table(self) -> Table:
        figures = {
            "alpha": self.alphas,
            "size": self.sizes,
            "df": self.df,
            "rss": self.rss,
            "loo error": self.loo_error,
        }
        known = {name: values for name, values in figures.items() if values is not None}
        steps = np.unique(np.linspace(0, len(self) - 1, _ROWS_SHOWN).round().astype(int))
        rows = [
            [str(i), *(f"{v[i]:.5g}" for v in known.values()), self.evidence.certificate(i).status]
            for i in steps
        ]
        title = f"{self.method} path: {len(self)} steps over {self.n_columns} columns"
        notes = [f"largest duality gap: {self.gaps.max():.1e}"]
        return Table(title, ["step", *known, "status"], rows, notes)


def join(paths: Sequence[Path]) -> Path:
    """The steps of several paths on the same columns, one after another."""
    columns = np.unique(np.concatenate([path.columns for path in paths]))
    values = np.zeros((sum(map(len, paths)), len(columns)))
    start = 0
    for path in paths:
        values[start : start + len(path), np.searchsorted(columns, path.columns)] = path.values
        start += len(path)
    per_step: dict[str, Any] = {}
    for name in _PER_STEP:
        parts = [getattr(path, name) for path in paths]
        per_step[name] = None if any(part is None for part in parts) else np.concatenate(parts)
    evidence = Evidence(*map(np.concatenate, zip(*(path.evidence for path in paths), strict=True)))
    return dataclasses.replace(
        paths[0], columns=columns, values=values, evidence=evidence, **per_step
    )


def select(path: Path, steps: Indices) -> Path:
    """The chosen steps of a path, in that order."""
    per_step = {
        name: getattr(path, name)[steps] for name in _PER_STEP if getattr(path, name) is not None
    }
    evidence = Evidence(*(array[steps] for array in path.evidence))  # type: ignore[arg-type]
    return dataclasses.replace(path, values=path.values[steps], evidence=evidence, **per_step)


def warn_if_stopped(
    evidence: Sequence[Evidence], category: type[Warning] = ConvergenceWarning
) -> None:
    """One warning for all the steps that are not proved, attributed to the user's call."""
    if not any(STOPPED in part.status.tobytes() for part in evidence):
        return
    gaps = np.concatenate([part.gap[part.status == STOPPED] for part in evidence])
    warnings.warn(
        f"{len(gaps)} of {sum(len(part.gap) for part in evidence)} fits are not proved optimal "
        f"(duality gap up to {gaps.max():.1e}); each is the best found. Raise max_iter if you set "
        "it. Otherwise the columns are too many or too nearly dependent for so small a penalty: "
        "use a larger alpha, or fewer columns.",
        category,
        stacklevel=4,
    )
