"""Read a file or a frame as people save it. What is ambiguous is refused by name."""

from shrinkage.tables.reading.matrix import Matrix, read_matrix
from shrinkage.tables.reading.sheet import Dialect, Sheet
from shrinkage.tables.reading.sources import read_sheet

__all__ = ["Dialect", "Matrix", "Sheet", "read_matrix", "read_sheet"]
