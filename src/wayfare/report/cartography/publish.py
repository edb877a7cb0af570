"""A sheet to a file, as a picture or a web page."""

from typing import TYPE_CHECKING

from wayfare.core.errors import InputError
from wayfare.core.types import PathLike
from wayfare.formats.tables import check_table_path
from wayfare.report.cartography.sheet import MAP_ENDINGS, Sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def publish(sheet: Sheet, path: PathLike | None, *, dpi: int = 200) -> "Figure | None":
    """Write the sheet by the path's ending, if there is a path. Gives the figure, unless it is a web page."""
    if not 30 <= dpi <= 1200:
        raise InputError(f"--dpi must be from 30 to 1200; got {dpi}.")
    if path is not None and check_table_path(path, MAP_ENDINGS) == ".html":
        from wayfare.report.cartography.web import write_page

        write_page(sheet, path)
        return None
    from wayfare.report.cartography.picture import draw_sheet
    from wayfare.report.figure_files import save_figure

    figure = draw_sheet(sheet)
    if path is not None:
        save_figure(figure, path, dpi=dpi, shared=sheet.shareable)
    return figure
