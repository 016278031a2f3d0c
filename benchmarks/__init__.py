"""Timings beside other libraries. `benchmarks/run` sets the peers up and prints the tables."""
