"""What the bridge's solvers return."""

from typing import NamedTuple

from shrinkage.numerics.arrays import Floats, Indices
from shrinkage.results.certificate import Evidence


class BridgeFits(NamedTuple):
    """One row of `coefs`, on `columns`, and one entry of the rest for each penalty."""

    alphas: Floats
    columns: Indices
    coefs: Floats
    loss: Floats  # RSS/n
    evidence: Evidence
    rounds: Indices
