"""A dense X that stays on its device. It is read in bands, each cast to float64 and centred."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shrinkage.design.base import Design, is_run
from shrinkage.errors import InputError
from shrinkage.inputs import require_finite
from shrinkage.numerics import devices
from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.numerics.devices import as_float64, to_host
from shrinkage.numerics.threads import stop_if_cancelled

_ALL = slice(None)


def device_matrix(matrix: Any, what: str) -> Any:
    """The user's array, checked to be a dense real matrix on a device that has float64."""
    xp = devices.namespace(matrix)
    if "sparse" in str(getattr(matrix, "layout", "")):
        raise InputError(f"{what} is a sparse tensor. Pass {what}.to_dense().")
    if matrix.ndim != 2:
        raise InputError(f"{what} must have two dimensions, not shape {tuple(matrix.shape)}.")
    if xp.isdtype(matrix.dtype, "complex floating"):
        raise InputError(f"{what} must hold real numbers, not {matrix.dtype}. Convert it first.")
    try:
        xp.zeros(1, dtype=xp.float64, device=matrix.device)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{what} is on {matrix.device}, which cannot make the float64 that an exact answer "
            f"needs ({error}). Move it to the CPU."
        ) from None
    return devices.detached(matrix)


def first_flagged(flags: Any) -> tuple[int, int] | None:
    """The row and column of the first true entry."""
    xp = devices.namespace(flags)
    (rows,) = xp.nonzero(xp.any(flags, axis=1))
    if not rows.shape[0]:
        return None
    return int(rows[0]), int(xp.nonzero(flags[int(rows[0]), :])[0][0])


class DeviceDesign(Design):
    @property
    def _xp(self) -> Any:
        return devices.namespace(self.X)

    def _send(self, values: Any) -> Any:
        return devices.beside(self.X, values)

    def _bands(self, length: int, width: int, least: int = 1) -> Iterator[slice]:
        for band in devices.bands(self.X, length, width, max(least, 1)):
            stop_if_cancelled()
            yield band

    def _tiles(self) -> Iterator[tuple[slice, slice]]:
        """X, cut across its longer side."""
        if self.n_rows >= self.n_columns:
            return ((band, _ALL) for band in self._bands(self.n_rows, self.n_columns))
        return ((_ALL, band) for band in self._bands(self.n_columns, self.n_rows))

    def _take(self, rows: Indices, columns: Indices) -> Any:
        """X[rows, columns]. Consecutive indices give a view, and the smaller copy comes first."""
        part, wanted = self.X, {}
        for axis, indices in enumerate((rows, columns)):
            if is_run(indices):
                run = slice(int(indices[0]), int(indices[-1]) + 1)
                part = part[_ALL, run] if axis else part[run, _ALL]
            else:
                wanted[axis] = indices
        for axis in sorted(wanted, key=lambda axis: len(wanted[axis]) / part.shape[axis]):
            part = self._xp.take(part, self._send(wanted[axis]), axis=axis)
        return part

    def _less(self, part: Any, origin: Any) -> Any:
        part = as_float64(part, copy=True)
        part -= origin
        return part

    def _block(self, rows: Indices, columns: Indices) -> Any:
        part = self._less(self._take(rows, columns), self._send(self.center[columns]))
        part *= self._send(self.multipliers[columns])
        part *= self._send(self.root_shares[rows, None])
        return part

    def block(self, rows: Indices, columns: Indices) -> Floats:
        return np.asarray(to_host(self._block(rows, columns)))

    def require_finite(self) -> None:
        if self._xp.isdtype(self.X.dtype, "real floating") and (
            place := first_flagged(~self._xp.isfinite(self.X))
        ):
            require_finite(np.array([[float(self.X[place])]]), "X", corner=place)

    @np.errstate(all="ignore")  # The caller explains sums that are not finite.
    def _column_sums(self, centred_y: Floats) -> Floats:
        sums = self._send(np.zeros((4, self.n_columns)))
        sums[0, :] = as_float64(self.X[self._pivot, :])
        weights = self._send(np.array([self.shares, self.shares * centred_y]))
        for rows, columns in self._tiles():
            part = self._less(self.X[rows, columns], sums[0, columns])
            sums[1::2, columns] += weights[:, rows] @ part
            part *= part
            sums[2, columns] += weights[0, rows] @ part
        return np.asarray(to_host(sums))

    def correlate_lanes(self, block: Floats, out: Floats) -> None:
        out[:] = self.correlate(block)

    def correlate(self, vectors: Floats) -> Floats:
        weighted = vectors.T * self.root_shares
        sent = self._send(weighted)
        if self._means_are_mild() and self.X.dtype == self._xp.float64:
            out = to_host(sent @ self.X) - np.outer(weighted.sum(axis=1), self.center)
        else:
            center = self._send(self.center)
            out = self._xp.zeros(
                (len(weighted), self.n_columns), dtype=sent.dtype, device=sent.device
            )
            for rows, columns in self._tiles():
                part = self._less(self.X[rows, columns], center[columns])
                out[:, columns] += sent[:, rows] @ part
        return np.multiply(to_host(out).T, self.multipliers[:, None], order="C")

    def times(self, columns: Indices, coefs: Floats, rows: Indices | None = None) -> Floats:
        chosen = np.arange(self.n_rows) if rows is None else rows
        out, sent = np.empty((len(chosen), coefs.shape[1])), self._send(coefs)
        for band in self._bands(len(chosen), len(columns)):
            out[band] = to_host(self._block(chosen[band], columns) @ sent)
        return out

    def row_copies(self, rows: Indices) -> Iterator[tuple[Indices, Any]]:
        for band in self._bands(len(rows), self.n_columns, 4 * self.n_columns):
            yield rows[band], self._take(rows[band], self.columns)

    def mean_residual(self, coef: Floats) -> float:
        sent, bands = self._send(coef), self._bands(self.n_rows, self.n_columns)
        fitted = np.concatenate([to_host(as_float64(self.X[band, :]) @ sent) for band in bands])
        return float(self.shares @ (self.y - fitted))

    def _by_rows(self, columns: Indices) -> Iterator[tuple[Indices, Any]]:
        for band in self._bands(len(self.rows), len(columns), len(columns)):
            yield self.rows[band], self._block(self.rows[band], columns)

    def _by_columns(self, columns: Indices) -> Iterator[Any]:
        for band in self._bands(len(columns), len(self.rows), len(self.rows)):
            yield self._block(self.rows, columns[band]).T

    def _compute_gram(self) -> Floats:
        return np.asarray(to_host(sum(part.T @ part for _, part in self._by_rows(self.columns))))

    def outer_gram(self) -> Floats:
        return np.asarray(to_host(sum(part.T @ part for part in self._by_columns(self.columns))))

    def _triangle(self, parts: Iterator[Any], width: int) -> Floats:
        upper = self._send(np.empty((0, width)))
        for part in parts:
            upper = self._xp.linalg.qr(self._xp.concat([upper, part]))[1]
        return np.asarray(to_host(upper))

    def triangular(self, columns: Indices, vectors: Floats) -> Floats:
        parts = (
            self._xp.concat([part, self._send(vectors[rows])], axis=1)
            for rows, part in self._by_rows(columns)
        )
        return self._triangle(parts, len(columns) + vectors.shape[1])

    def outer_triangular(self, columns: Indices) -> Floats:
        return self._triangle(self._by_columns(columns), len(self.rows))
