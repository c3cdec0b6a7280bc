"""The `testbed` command. Each subcommand imports its heavy parts itself, so that `--help` is quick."""

import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

import typer

from testbed.cli import commands
from testbed.cli.console import complain
from testbed.cli.outputs import guard_outputs
from testbed.controller.interrupts import on_interrupt, raise_interrupt
from testbed.errors import ExitCode, InputError, RigError, StartError

app = typer.Typer(
    help="Shows how an AI service behaves on a weak device behind a bad network.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in iter_modules(commands.__path__):
    app.command()(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"testbed {version('lowres-testbed')}")
        raise typer.Exit


@app.callback()
def _options(version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True)) -> None:
    pass


def execute(arguments: Sequence[str]) -> int:
    """Carries out a command line, and gives its exit code."""
    try:
        with on_interrupt(raise_interrupt):
            app(arguments, prog_name="testbed")
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else ExitCode.BROKEN
    except InputError as error:
        complain(str(error))
        return ExitCode.BAD_INPUT
    except StartError as error:
        complain(str(error))
        return ExitCode.FAIL
    except (RigError, OSError) as error:
        complain(str(error))
        return ExitCode.BROKEN
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    except Exception:
        # Python's own exit code, 1, would read as a failed gate.
        sys.excepthook(*sys.exc_info())
        complain("this is a bug in testbed, not in your system")
        return ExitCode.BROKEN
    return ExitCode.PASS


def main() -> None:
    output = guard_outputs()
    code = execute(sys.argv[1:])
    sys.stdout.flush()
    if output.loss is not None:
        complain(f"cannot write to standard output: {output.loss.strerror}")
        code = ExitCode.BROKEN
    sys.exit(code)
