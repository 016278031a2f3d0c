"""Duality gaps and KKT checks. They judge coefficients, and know nothing of how they were found."""
