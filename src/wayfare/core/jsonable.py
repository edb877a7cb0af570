"""Results as plain JSON values."""

import math
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import PurePath
from typing import Any


def jsonable(value: Any) -> Any:
    """Frames become lists of rows, arrays lists, times ISO text, durations seconds, and NaN null."""
    for conversion in ("to_dicts", "to_list", "tolist"):
        if hasattr(value, conversion):
            return jsonable(getattr(value, conversion)())
    match value:
        case Mapping():
            return {str(key): jsonable(item) for key, item in value.items()}
        case list() | tuple():
            return [jsonable(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case date():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case PurePath():
            return str(value)
    return value
