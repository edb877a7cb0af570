"""Wayfare: travel diaries from location logs, and predictions of what comes next."""

from typing import TYPE_CHECKING

from wayfare.core.lazy import lazy_names

if TYPE_CHECKING:
    from wayfare.core.errors import InputError as InputError
    from wayfare.core.errors import WayfareError as WayfareError
    from wayfare.core.errors import WayfareWarning as WayfareWarning

__version__ = "0.1.0"

_HOMES = {
    "InputError": "core.errors",
    "WayfareError": "core.errors",
    "WayfareWarning": "core.errors",
    "read_fixes": "formats.fixes",
    "Diary": "diary.model",
    "build_diary": "diary.build",
    "find_stops": "diary.stays",
    "append_fixes": "diary.build",
    "build_saved_diary": "workflow.diaries",
    "run": "workflow.main_job",
    "match_diaries": "diary.match",
    "edit_diary": "diary.edits",
    "predict_saved": "workflow.predictions",
    "read_trips": "diary.reported",
    "DestinationModel": "predict.destination",
    "NextPlaceModel": "predict.next_place",
    "ActivityModel": "predict.activity",
    "PlaceCategoryModel": "predict.place_category",
    "ModeModel": "predict.mode",
    "Forecaster": "forecast",
    "backtest": "forecast",
    "class_breaks": "maps.breaks",
    "compare_groups": "compare",
    "load_model": "workflow.models",
    **{name: name for name in ("compare", "forecast", "fuzzy", "learn", "maps", "report", "simulate")},
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _HOMES)
