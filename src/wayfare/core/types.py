"""Short names for the types that pass between floors."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
PathLike: TypeAlias = str | os.PathLike[str]
TableLike: TypeAlias = Any  # a Polars, pandas or Arrow table; pandas is no dependency, so it cannot be named
