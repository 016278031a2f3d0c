"""Thin scikit-learn faces on the path functions, a module for each family."""
