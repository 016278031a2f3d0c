"""The errors and warnings that the package raises on purpose."""


class InputError(ValueError):
    """The data or an option cannot be used. The message says what, where and what to do."""


class ConvergenceWarning(UserWarning):
    """A fit is not proved optimal: it hit a limit, or rounding prevents the proof."""
