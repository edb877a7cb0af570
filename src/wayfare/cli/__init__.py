"""The `wayfare` command. Each command parses, calls the library and prints; heavy imports wait inside it."""

from wayfare.cli.app import main

__all__ = ["main"]
