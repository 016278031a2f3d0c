"""The command line: one module a verb. Heavy modules load only once a verb runs."""

import typer

from shrinkage.cli import compare, decompose, fit, predict, trust
from shrinkage.cli.console import Verbs

app = typer.Typer(
    cls=Verbs,
    help="Exact sparse linear regression, with a certificate of optimality.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command()(fit.fit)
app.command()(predict.predict)
app.command()(compare.compare)
app.command()(decompose.decompose)
app.command()(trust.trust)
app.command()(fit.demo)
