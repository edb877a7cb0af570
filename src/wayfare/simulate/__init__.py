"""A simulated town: location logs with the true diary beside them."""

from wayfare.simulate.build import Town, town
from wayfare.simulate.survey import Survey

__all__ = ["Survey", "Town", "town"]
