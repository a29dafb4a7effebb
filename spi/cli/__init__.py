"""The `fdbn` command. Each subcommand's module loads only when it is called."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from fdbn.errors import ConvergenceError, InputError

COMMANDS = {
    "demo": ("demo:demo", "Improve a policy on a built-in example."),
    "inspect": ("inspect:inspect", "Show how a log is read, and what it holds."),
    "improve": ("improve:improve", "Find a better policy from a log, safely."),
    "assess": ("assess:assess", "Estimate what a policy would have earned."),
    "act": ("act:act", "Print a result's policy for some states."),
    "learn": ("models:learn", "Learn one network per action from a log."),
    "show": ("models:show", "Print a model's parents and tables."),
    "export": ("exchange:export", "Write a model's networks for other tools."),
    "import": ("exchange:import_", "Make a model from a folder of networks."),
    "plan": ("exchange:plan", "Find the optimal policy of a model taken as true."),
    "simulate": ("worlds:simulate", "Write a log, baseline and rewards from a benchmark domain."),
    "evaluate": ("worlds:evaluate", "Give a policy's exact value in a benchmark domain."),
    "explore": ("explore:explore", "Let an agent learn while it acts."),
    "study": ("study:study", "Compare learners or agents over many repetitions."),
}


def _version() -> str:
    from importlib.metadata import version

    return version("fdbn")


app = App(
    name="fdbn",
    help="Learn dynamic Bayesian networks from a log of decisions, and improve the policy safely.",
    version=_version,
    help_format="plaintext",
    default_parameter=Parameter(negative_iterable=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for place, (name, (home, purpose)) in enumerate(COMMANDS.items()):
    app.command(f"spi.cli.{home}", name=name, help=purpose, sort_key=place)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. The exit status is 0 for an answer, 2 for bad input and 1 for a failure."""
    if arguments is None:
        # The process is ours. The libraries' objects live to its end, and searching them for
        # garbage, while they load and again at exit, would be a quarter of a short command's time.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    # A stream that a scheduler has closed is None, and `print` would then send notes to the output.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Labels may be any text, and what is printed is often a file that fdbn reads again.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Being told to stop is handled like Ctrl-C, so that work is saved and drafts are removed.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        tokens = sys.argv[1:] if arguments is None else arguments
        status = app(tokens, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        command = " ".join(("fdbn", *(error.command_chain or ())))
        return _fail(f"{error} See `{command} --help`.", 2)
    except InputError as error:
        return _fail(str(error), 2)
    except ConvergenceError as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt as stop:
        return _fail(f"Interrupted. {stop}".strip(), 130)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        # Python flushes once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # After a broken pipe the reader, such as `head`, has left, and that is no failure.
        if error.errno == errno.EPIPE:
            return 0
        return _fail(f"Cannot write {error.filename or 'the output'}: {error.strerror}.", 2)
    finally:
        signal.signal(signal.SIGTERM, before)
    return status if isinstance(status, int) else 0


def _fail(message: str, status: int) -> int:
    print(f"fdbn: {message}", file=sys.stderr)
    return status
