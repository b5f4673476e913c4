"""The `cardiobayes` command. Each subcommand is a few lines over a study."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from .. import __version__
from ..errors import ConvergenceError, InputError
from . import personalise
from .console import BAD_INPUT, INTERRUPTED, NOT_CONVERGED

app = App(
    name="cardiobayes",
    help="Bayesian personalisation of cardiac activation models. For research; not a medical device.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.command(personalise.demo)
app.command(personalise.personalise)
app.command(personalise.prepare)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    try:
        return app(arguments, exit_on_error=False) or 0
    except CycloptsError:
        return BAD_INPUT  # already explained
    except (InputError, ConvergenceError) as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else NOT_CONVERGED
    except KeyboardInterrupt:
        return INTERRUPTED
