"""The `cardiobayes` command. Each subcommand is a few lines over a study."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from .. import __version__
from ..errors import ConvergenceError, InputError
from . import (
    annotate,
    calibrate,
    cohort,
    export,
    inspect,
    interpolate,
    personalise,
    predict,
    risk,
    simulate,
)
from .console import BAD_INPUT, INTERRUPTED, NOT_CONVERGED

app = App(
    name="cardiobayes",
    help="Bayesian personalisation of cardiac activation models. "
    "For research; not a medical device.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
app.command(personalise.demo)
app.command(personalise.personalise)
app.command(personalise.prepare)
app.command(predict.predict)
app.command(predict.advise)
app.command(inspect.inspect)
app.command(simulate.simulate)
app.command(export.export)
app.command(annotate.annotate)
app.command(interpolate.interpolate)
app.command(calibrate.calibrate)
app.command(risk.risk)
app.command(cohort.cohort)
app.command(cohort.pool)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a name's letters
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = app(arguments, exit_on_error=False) or 0
        print(end="", flush=True)
        return status
    except CycloptsError:
        return BAD_INPUT  # already explained
    except (InputError, ConvergenceError) as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else NOT_CONVERGED
    except OSError as error:  # as when the output is sent to a full disk
        print(f"error: {error}", file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:
            sys.stdout = None  # or Python would try again as it exits
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Without the line of source code, which means nothing to the command's user."""
    print(f"warning: {message}", file=sys.stderr)
