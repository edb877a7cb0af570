"""Saving any Matplotlib figure."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from wayfare.core.storage import atomic_file
from wayfare.core.types import PathLike

_FILE_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "wayfare", "pdf.fonttype": 42, "savefig.bbox": "standard"}
_UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}  # the same figure gives the same file


def save_figure(figure: Figure, path: PathLike, *, dpi: int = 200, shared: bool = False) -> None:
    """Atomically, with text kept as text in SVG and PDF."""
    with atomic_file(path, shared=shared) as scratch, rc_context(_FILE_STYLE):
        figure.savefig(scratch, dpi=dpi, metadata=_UNDATED.get(Path(path).suffix.lower()))
