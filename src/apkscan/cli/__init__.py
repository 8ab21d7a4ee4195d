"""The command line: parses options, calls the library, prints, and picks the exit code."""

import sys

import typer

from apkscan.errors import ApkscanError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def main() -> None:
    try:
        app()
    except ApkscanError as error:
        print(f"apkscan: {error}", file=sys.stderr)
        sys.exit(2)
