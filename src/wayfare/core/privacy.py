"""The privacy rule: anything that covers several people shows only what at least five of them share."""

import polars as pl

MIN_PEOPLE = 5


def may_show(people: pl.Expr, total_people: int) -> pl.Expr:
    """Whether a cell that `people` contribute to may be shown, in a result that covers `total_people`."""
    return people >= (1 if total_people == 1 else MIN_PEOPLE)
