"""The regression methods, one algorithm a file."""
