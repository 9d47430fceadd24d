"""Commands: parse, call, show. Each imports what it needs when it runs, so that `--help` and `status` start fast."""

import sys

import typer

from bmcad import __version__
from bmcad.cli import cohort, decide, evaluate, images, learning, node, records, users
from bmcad.errors import BmcadError
from bmcad.memory import collect_less_often
from bmcad.privacy import silence_libraries

app = typer.Typer(
    help="Segment brain metastases on MRI and report their RANO-BM response. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (node.app, cohort.app, images.app, learning.app, evaluate.app, records.app):
    app.add_typer(commands)
app.add_typer(decide.app, name="decide")
app.add_typer(users.app, name="users")


@app.callback(invoke_without_command=True)
def options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        print(f"bmcad {__version__}")
        raise typer.Exit


def main() -> None:
    collect_less_often()
    silence_libraries()
    try:
        app()
    except BmcadError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'a file'}: {error.strerror or error}")
