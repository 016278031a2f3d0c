"""Building blocks that know nothing of regression: compilation, vectors, factors and threads."""
