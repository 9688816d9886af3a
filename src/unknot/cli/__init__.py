"""The ``unknot`` command: one thin module per subcommand.

A command module imports its job inside the function, so that ``--help`` loads nothing heavy.
"""

from unknot.cli._app import main

__all__ = ["main"]
