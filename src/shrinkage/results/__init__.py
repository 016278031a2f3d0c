"""What every fit returns. Results are immutable and hold no training data."""

from shrinkage.results.certificate import Certificate
from shrinkage.results.model import LeastSquaresModel, Model
from shrinkage.results.path import Path

__all__ = ["Certificate", "LeastSquaresModel", "Model", "Path"]
