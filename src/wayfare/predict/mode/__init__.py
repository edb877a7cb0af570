"""How each leg was travelled."""

from wayfare.predict.mode.model import ModeModel
from wayfare.predict.mode.scoring import QUICK_METHODS, evaluate

__all__ = ["QUICK_METHODS", "ModeModel", "evaluate"]
