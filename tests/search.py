"""Look for certificates that claim too much: python tests/search.py exact|rivals FIRST LAST"""

import collections
import importlib
import sys
import warnings

from shrinkage import ConvergenceWarning


def false_claims(search, seed, tally=None):
    """The fits that are further above the optimum than their certificates allow."""
    claims = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        warnings.simplefilter("ignore", ConvergenceWarning)
        for name, certificate, excess in importlib.import_module(search).excesses(seed):
            if not excess <= max(certificate.gap, 1e-9) * 1.01:
                claims.append(f"{name}: {float(excess):.1e} above, but {certificate}")
            if tally is not None:
                tally[name, certificate.status] += 1
    return claims


if __name__ == "__main__":
    statuses = collections.Counter()
    for seed in range(int(sys.argv[2]), int(sys.argv[3])):
        try:
            found = false_claims(sys.argv[1], seed, statuses)
        except Exception as error:
            found = [repr(error)]
        for claim in found:
            print(seed, claim, flush=True)
    for (name, status), count in sorted(statuses.items()):
        print(f"{name}: {count} {status}")
