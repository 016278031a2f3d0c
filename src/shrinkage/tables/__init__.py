"""From a file of named columns to a fitted model."""
