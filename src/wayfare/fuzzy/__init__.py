"""Membership functions, rules and inference: Mamdani, Larsen and Sugeno systems."""

from wayfare.fuzzy.fis import read_fis, write_fis
from wayfare.fuzzy.rules import Rule, Statement
from wayfare.fuzzy.sets import FuzzySet, Variable
from wayfare.fuzzy.system import FuzzySystem

__all__ = ["FuzzySet", "FuzzySystem", "Rule", "Statement", "Variable", "read_fis", "write_fis"]
