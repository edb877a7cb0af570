"""Which place follows a stop, and when the person will leave."""

from wayfare.predict.next_place.model import NextPlaceModel
from wayfare.predict.next_place.scoring import QUICK_METHODS, evaluate

__all__ = ["QUICK_METHODS", "NextPlaceModel", "evaluate"]
