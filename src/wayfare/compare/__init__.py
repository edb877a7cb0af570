"""Where groups of images, or of people, differ."""

from typing import TYPE_CHECKING

from wayfare.core.lazy import lazy_names

if TYPE_CHECKING:
    from wayfare.compare.groups import compare_groups as compare_groups
    from wayfare.compare.normality import normality_map as normality_map
    from wayfare.compare.people import PeopleComparison as PeopleComparison
    from wayfare.compare.people import compare_people as compare_people
    from wayfare.compare.result import Comparison as Comparison

_HOMES = {
    "compare_groups": "groups",
    "Comparison": "result",
    "normality_map": "normality",
    "compare_people": "people",
    "PeopleComparison": "people",
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _HOMES)
