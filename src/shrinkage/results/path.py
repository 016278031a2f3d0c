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
from shrinkage.results import knots
from shrinkage.results.base import Deferred, Result, Table
from shrinkage.results.certificate import GREEDY, STOPPED, Certificate, Evidence
from shrinkage.results.criteria import Sample, criterion_values
from shrinkage.results.model import Model
from shrinkage.results.prediction import linear_combination

_ROWS_SHOWN = 10  # Of a long path. One of up to twice as many steps is shown whole.
_PER_STEP = ("alphas", "intercepts", "rss", "loo_error", "gcv", "budgets")
_ROUNDING_ADVICE = (
    "Raise max_iter if you set it. Otherwise the columns are too many or too nearly dependent for "
    "so small a penalty: use a larger alpha, or fewer columns."
)


@dataclass(frozen=True, eq=False, repr=False)
class Path(Result):
    """One model a step. `path[i]` and `path.at(...)` give a `Model`.

    alphas: the penalties, or None for a path indexed by size.
    values: the coefficients of `columns`, one row a step. All other coefficients are zero.
    loo_error, gcv: ridge's exact leave-one-out and generalised cross-validation mean squared
        errors. None where they were not computed.
    budgets: the bound on the coefficients' norm that gives each step, if the path has such bounds.
    budget_weights: on a path of knots, what a unit of each of `columns` takes from the budget.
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
    sample: Sample
    deferred_df: Deferred[Floats | None] | None = None
    loo_error: Floats | None = None
    gcv: Floats | None = None
    budgets: Floats | None = None
    budget_weights: Floats | None = None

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
    def df(self) -> Floats | None:
        """Each step's degrees of freedom, less the intercept. None if the fit was too large."""
        df = self.sizes.astype(float) if self.deferred_df is None else self.deferred_df.value
        return None if df is None else read_only(df)

    @property
    def has_knots(self) -> bool:
        """Whether the coefficients are linear in alpha between the steps."""
        return self.budget_weights is not None

    @property
    def entering(self) -> tuple[tuple[int, ...], ...]:
        """The columns that join at each step. At its knot, a joining column is still zero."""
        return self._changes(1)

    @property
    def leaving(self) -> tuple[tuple[int, ...], ...]:
        """The columns that leave at each step."""
        return self._changes(-1)

    def _changes(self, direction: int) -> tuple[tuple[int, ...], ...]:
        present = self.values != 0
        if self.has_knots:  # A knot's set is that of the segment after it.
            present[:-1] |= present[1:]
        changes = np.diff(present.astype(np.int8), axis=0, prepend=0)
        return tuple(tuple(self.columns[row == direction].tolist()) for row in changes)

    @property
    def gaps(self) -> Floats:
        return self.evidence.gap

    @property
    def certificates(self) -> tuple[Certificate, ...]:
        return tuple(self.evidence.certificates())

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

    def at(
        self, *, alpha: float | None = None, size: int | None = None, budget: float | None = None
    ) -> Model:
        """The model at exactly that penalty or budget, or the best fit of exactly that size.

        A path of knots answers for any penalty or budget, and other paths only for their own.
        """
        if [alpha, size, budget].count(None) != 2:
            raise InputError("Give exactly one of alpha=, size= and budget=.")
        if size is not None:
            steps = np.flatnonzero(self.sizes == inputs.count(size, "size", least=0))
            if not len(steps):
                nearest = self.sizes[np.abs(self.sizes - size).argmin()]
                raise InputError(f"No step has {size} columns. The nearest size is {nearest}.")
            return self[steps[self.rss[steps].argmin()]]
        name, grid = ("alpha", self.alphas) if budget is None else ("budget", self.budgets)
        value = inputs.number(alpha if budget is None else budget, name)
        if self.has_knots:
            read_off = knots.at_alphas if budget is None else knots.at_budgets
            return read_off(self, np.array([value]))[0]
        if grid is None:
            remedy = "Use size=." if budget is None else "Use lars_path, or fit with budgets=."
            raise InputError(
                f"This path has no {'budgets' if alpha is None else 'penalties'}. {remedy}"
            )
        step = int(np.abs(grid - value).argmin())
        if abs(grid[step] - value) > 1e-12 * value:
            raise InputError(
                f"{name} {value!r} is not on this path, which never interpolates. The nearest is "
                f"{float(grid[step])!r}; or fit again with {name}s=[{value!r}]."
            )
        return self[step]

    def criterion(self, name: str, *, noise_variance: float | None = None) -> Floats:
        """Each step's "aic", "bic", "ebic", "cp" or "adjusted_r2". Only the last is best when high.

        noise_variance: σ², if it is known. Otherwise Cp takes it from least squares on all columns.
        """
        if (df := self.df) is None:
            raise InputError("This fit is too large for degrees of freedom. Use cross_validate.")
        return criterion_values(name, self.sample, self.rss, df, self.sizes, noise_variance)

    def best(self, criterion: str = "bic", *, noise_variance: float | None = None) -> Model:
        """The model that `criterion` favours. Of equals, it is the smallest."""
        values = self.criterion(criterion, noise_variance=noise_variance)
        return self[np.lexsort([self.sizes, -values if criterion == "adjusted_r2" else values])[0]]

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
            "budget": self.budgets,
            "df": None if self.gcv is None else self.df,
            "rss": self.rss,
            "loo error": self.loo_error,
        }
        known = {name: values for name, values in figures.items() if values is not None}
        shown = len(self) if len(self) <= 2 * _ROWS_SHOWN else _ROWS_SHOWN
        steps = np.linspace(0, len(self) - 1, shown).round().astype(int)
        rows = [
            [str(i), *(f"{v[i]:.5g}" for v in known.values()), self.evidence.certificate(i).status]
            for i in steps
        ]
        title = f"{self.method} path: {len(self)} steps over {self.n_columns} columns"
        header = ["step", *known, "status"]
        if self.has_knots or self.alphas is None:
            header.append("change")
            entering, leaving = self.entering, self.leaving
            for row, i in zip(rows, steps, strict=True):
                row.append(self._describe_change(entering[i], leaving[i]))
        greedy = (self.evidence.status == GREEDY).all()
        notes = [] if greedy else [f"largest gap: {self.gaps.max():.1e}"]
        return Table(title, header, rows, notes)

    def _describe_change(self, entering: Sequence[int], leaving: Sequence[int]) -> str:
        signed = [("+", j) for j in entering] + [("-", j) for j in leaving]
        shown = [sign + inputs.column_label(self.names, j) for sign, j in signed[:3]]
        return " ".join(shown + ["..."] * (len(signed) > 3))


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
        per_step[name] = _joined([getattr(path, name) for path in paths])
    evidence = Evidence(*map(np.concatenate, zip(*(path.evidence for path in paths), strict=True)))
    if any(path.deferred_df is not None for path in paths):
        per_step["deferred_df"] = Deferred(lambda: _joined([path.df for path in paths]))
    return dataclasses.replace(
        paths[0], columns=columns, values=values, evidence=evidence, **per_step
    )


def _joined(parts: Sequence[Any]) -> Floats | None:
    return None if any(part is None for part in parts) else np.concatenate(parts)


def select(path: Path, steps: Indices) -> Path:
    """The chosen steps of a path, in that order."""
    per_step = {
        name: getattr(path, name)[steps] for name in _PER_STEP if getattr(path, name) is not None
    }
    if path.deferred_df is not None:
        per_step["deferred_df"] = Deferred(lambda: None if path.df is None else path.df[steps])
    evidence = Evidence(*(array[steps] for array in path.evidence))  # type: ignore[arg-type]
    return dataclasses.replace(path, values=path.values[steps], evidence=evidence, **per_step)


def warn_if_stopped(
    evidence: Sequence[Evidence],
    category: type[Warning] = ConvergenceWarning,
    advice: str | None = None,
) -> None:
    """One warning for all the steps that are not proved, attributed to the user's call."""
    if not any(STOPPED in part.status.tobytes() for part in evidence):
        return
    gaps = np.concatenate([part.gap[part.status == STOPPED] for part in evidence])
    warnings.warn(
        f"{len(gaps)} of {sum(len(part.gap) for part in evidence)} fits are not proved optimal "
        f"(gap up to {gaps.max():.1e}); each is the best found. {advice or _ROUNDING_ADVICE}",
        category,
        stacklevel=4,
    )
