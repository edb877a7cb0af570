"""A simulated town: location logs with the true diary beside them."""

from wayfare.simulate.build import Town, town

__all__ = ["Town", "town"]
