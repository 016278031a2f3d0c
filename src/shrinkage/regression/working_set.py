"""The columns that a solver works on, and their Gram matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkage.design import Design
from shrinkage.numerics.arrays import Flags, Floats, Indices, with_room
from shrinkage.optimality.lasso import BLURRED
from shrinkage.regression.twins import find_twins

# A path with a step for each size holds the square of its largest, and takes the cube in time.
MOST_ON_A_PATH = 6000
_Parts = list[tuple[Indices, NDArray[Any]]]


def gram_suits_shape(design: Design) -> bool:
    """For searches whose answer can depend on the working set, and must not on X's storage."""
    return design.n_columns <= 500 or design.n_observations * design.n_columns**2 <= 2.5e8


class WorkingSet:
    """Arrays here follow `columns`, which `add` extends, so earlier coefficients stay put."""

    def __init__(self, design: Design, factors: Floats, complete: bool) -> None:
        self.design, self.all_factors = design, factors
        self.complete = complete  # Whether it has every column, and the design's own Gram matrix.
        self.twinned: Indices | None = None  # The columns whose twins are set aside, once sought.
        self._was_cut = False
        if complete:
            self._gram, self._gram_size = design.gram(), design.n_columns
            self.columns, self.norms, self.factors = design.columns, design.norms, factors
            self.correlations = design.correlations
        else:
            self._gram, self.set_aside = np.empty((0, 0)), np.zeros(design.n_columns, np.bool_)
            self._start(np.flatnonzero(factors == 0))

    def cut_back(self, kept: Indices) -> None:
        """Hold just the columns at these positions. Arrays on the old ones are then out of date."""
        self._was_cut = True
        self._start(self.columns[kept])

    def _start(self, columns: Indices) -> None:
        self.gathered, self._gram_size = self.design.gather(), 0
        self.outside: Flags = self.design.norms > 0
        self._adopt(self.gathered.columns)
        self.add(columns)

    def __len__(self) -> int:
        return len(self.columns)

    def _adopt(self, columns: Indices) -> None:
        self.columns = columns
        self.outside[columns] = False
        self.norms, self.factors = self.design.norms[columns], self.all_factors[columns]
        self.correlations = self.design.correlations[columns]

    def add(self, columns: Indices) -> None:
        if len(columns):
            self.gathered.extend(columns)
            self._adopt(self.gathered.columns)

    def set_twins_aside(self, positive: bool) -> None:
        twins, self.twinned = find_twins(self.design, self.all_factors, positive)
        self.set_aside[twins] = True

    def add_all(self) -> None:
        """Take every column. X is then read once more, for its Gram matrix."""
        del self.gathered
        self._adopt(np.concatenate([self.columns, np.delete(self.design.columns, self.columns)]))
        self._gram = self.design.gram()[np.ix_(self.columns, self.columns)]
        self._gram_size, self.complete = len(self), True

    def gram(self) -> Floats:
        """A square array that starts with the Gram matrix. New rows are computed on demand."""
        start, stop = self._gram_size, len(self)
        if start < stop:
            self._gram = with_room(self._gram, start, stop, self.design.n_columns, axes=2)
            self.gathered.gram_columns(start, self._gram[:stop, start:stop])
            self._gram[start:stop, :start] = self._gram[:start, start:stop].T
            self._gram_size = stop
        return self._gram

    def gram_times(self, coefs: Floats) -> Floats:
        return self._gram @ coefs if self.complete else self.gathered.gram_times(coefs)

    def gradients_and_loss(self, coefs: Floats) -> tuple[Floats, Floats]:
        """For rows of coefficients, by the Gram matrix."""
        gradients = self.correlations - coefs @ self.gram()[: len(self), : len(self)]
        explained = np.einsum("ij,ij->i", coefs, self.correlations + gradients)
        return gradients, np.maximum(self.design.null_loss - explained, 0)

    def exact_loss(self, coefs: Floats) -> Floats:
        """RSS/n for rows of coefficients, from the residuals themselves."""
        used = np.flatnonzero(coefs.any(axis=0))
        return np.square(self.design.residuals(self.columns[used], coefs[:, used].T)).sum(axis=0)

    def sharpen_loss(self, loss: Floats, coefs: Floats, floors: Floats) -> None:
        """Recompute, in place, the losses that rounding in the Gram matrix has blurred."""
        if self.design.has_rows and (blurred := loss < BLURRED * floors**2).any():
            loss[blurred] = self.exact_loss(coefs[blurred])

    def stacked(self, parts: _Parts) -> NDArray[Any]:
        """Rows on the columns that the set once had, as one matrix. Cut columns in use return."""
        if self._was_cut:
            parts = self._in_present_order(parts)
        out, row = np.zeros((sum(len(rows) for _, rows in parts), len(self)), parts[0][1].dtype), 0
        for old, rows in parts:
            out[row : (row := row + len(rows)), : len(old)] = rows
        return out

    def _in_present_order(self, parts: _Parts) -> _Parts:
        in_use = [rows.any(axis=0) for _, rows in parts]
        if not self.complete:
            used = [old[some] for (old, _), some in zip(parts, in_use, strict=True)]
            self.add(np.setdiff1d(np.concatenate(used), self.columns))
        slots, moved = np.empty(self.design.n_columns, np.intp), []
        slots[self.columns] = np.arange(len(self))
        for (old, rows), some in zip(parts, in_use, strict=True):
            placed = np.zeros((len(rows), len(self)), rows.dtype)
            placed[:, slots[old[some]]] = rows[:, some]
            moved.append((self.columns, placed))
        return moved

    def widened(self, coefs: NDArray[Any]) -> NDArray[Any]:
        """Earlier coefficients, with zeros for the columns added since."""
        if coefs.shape[-1] == len(self):
            return coefs
        wider = np.zeros((*coefs.shape[:-1], len(self)), coefs.dtype)
        wider[..., : coefs.shape[-1]] = coefs
        return wider
