"""Print the benchmark tables as Markdown."""

import argparse
import warnings

from sklearn.exceptions import ConvergenceWarning

from benchmarks import command_line, gpu, large_data, recovery, robust_pca, sections, subsets, sweep
from benchmarks.problems import NAMES

MODULES = (sections, subsets, robust_pca, recovery, command_line, large_data, gpu, sweep)
SECTIONS = {section.__name__: section for module in MODULES for section in module.SECTIONS}

parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
parser.add_argument("--problems", nargs="+", choices=NAMES, default=NAMES)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

warnings.simplefilter("ignore", ConvergenceWarning)  # The tables show each peer's gap.
for section in map(SECTIONS.get, arguments.sections):
    rows = section(arguments.problems, arguments.seed)
    header = next(rows)
    print(f"\n## {section.__doc__}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
