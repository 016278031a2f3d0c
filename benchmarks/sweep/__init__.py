"""Every public call, through each kind of input, on data that nothing was tuned to."""

from benchmarks.sweep.commands import sweep_commands
from benchmarks.sweep.estimators import sweep_busy, sweep_estimators
from benchmarks.sweep.functions import sweep_functions

SECTIONS = [sweep_estimators, sweep_busy, sweep_functions, sweep_commands]
