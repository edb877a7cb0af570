"""Every plot, and the HTML report. Each drawing library loads when it is first needed."""

from typing import TYPE_CHECKING

from wayfare.core.lazy import lazy_names

if TYPE_CHECKING:
    from wayfare.report.page.write import write_report as write_report

_HOMES = {
    "write_report": "page.write",
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _HOMES)
