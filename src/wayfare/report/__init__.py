"""Every plot, and the HTML report. Each drawing library loads when it is first needed."""

from typing import TYPE_CHECKING

from wayfare.core.lazy import lazy_names

if TYPE_CHECKING:
    from wayfare.report.cartography.choropleth import draw_choropleth as draw_choropleth
    from wayfare.report.cartography.flows import draw_flows as draw_flows
    from wayfare.report.difference_map import map_comparison as map_comparison
    from wayfare.report.differences import plot_comparison as plot_comparison
    from wayfare.report.differences import plot_normality as plot_normality
    from wayfare.report.forecasts import plot_backtest as plot_backtest
    from wayfare.report.forecasts import plot_forecast as plot_forecast
    from wayfare.report.fuzzy import plot_sets as plot_sets
    from wayfare.report.fuzzy import plot_surface as plot_surface
    from wayfare.report.page.write import write_report as write_report

_HOMES = {
    "draw_choropleth": "cartography.choropleth",
    "draw_flows": "cartography.flows",
    "map_comparison": "difference_map",
    "plot_comparison": "differences",
    "plot_normality": "differences",
    "plot_backtest": "forecasts",
    "plot_forecast": "forecasts",
    "plot_sets": "fuzzy",
    "plot_surface": "fuzzy",
    "write_report": "page.write",
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _HOMES)
