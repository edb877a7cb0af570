"""Zones, flows and class breaks. Results here are data; `wayfare.report` draws them."""

from wayfare.core.lazy import lazy_names

_HOMES = {
    "Breaks": "breaks",
    "class_breaks": "breaks",
    "compare_breaks": "breaks",
    "suggest_k": "breaks",
    "Choropleth": "choropleth",
    "map_diary": "diaries",
    "map_table": "tables",
    "Flows": "flows",
    "map_flows": "flows",
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _HOMES)
