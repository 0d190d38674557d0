"""The `nmt-jax` command. Each subcommand is a module that parses arguments and calls the package."""

from nmt_jax.cli.entry_point import COMMANDS, main

__all__ = ["COMMANDS", "main"]
