"""Finding a column by its usual names, and reading its text as numbers, ids or flags."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from wayfare.core.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "--", "–", "—", "?", ".", "\\n", "nat")
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_SURELY_DECIMAL_COMMA = (
    r"^[-+]?(\d*,(\d{1,2}|\d{4,})|(0|\d{4,})?,\d+|\d{1,3}(\.\d{3})+,\d+|\d{1,3}(\.\d{3}){2,}|\d,\d+[eE].*)$"
)
_SURELY_DECIMAL_POINT = r"^[-+]?(\d*\.(\d{1,2}|\d{4,})|(0|\d{4,})?\.\d+|\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,})$"
_NUMBER_LIKE = re.compile(r"(?i)[\s\d.,'’()+−–．，e-]+|true|false|[-+]?inf(inity)?")
_PLAIN_TEXT = re.compile(r"[!-~]([ -~]*[!-~])?(?<!\.0)")  # has nothing to tidy
_PLAIN_COMMA = r"^(-?(0|[1-9][0-9]{0,14}|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?|NA|-)$"
_GROUPED_BY = {",": r"^[-+]?\d{1,3}(,\d{2,3})*,\d{3}(\.\d*)?$", ".": r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"}


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(
    table: pl.DataFrame,
    usual_names: Iterable[str],
    *,
    named: str | None = None,
    role: str | None = None,
    source: str = "the table",
) -> str | None:
    """The column with the first of these names that the table has, in any spelling, with or without a unit in brackets.

    `named` is the user's own choice, which must exist. With a `role`, finding none is an error.
    """
    names = table.columns
    if named in names:
        return named
    by_key = {name_key(re.sub(r"\(.*\)|\[.*\]", "", name)): name for name in reversed(names)}
    by_key |= {name_key(name): name for name in reversed(names)}
    wanted = list(usual_names) if named is None else [named]
    found = next((by_key[key] for key in map(name_key, wanted) if key in by_key), None)
    if found is None and (named is not None or role):
        has = f"It has: {', '.join(name[:40] for name in names[:40]) or 'none'}."
        if named is not None:
            raise InputError(f"No column {named!r} in {source}. {has}")
        raise InputError(f"No {role} column in {source}. {has} Name it with --columns {role}=NAME.")
    return found


def parse_numbers(
    values: pl.Series, *, source: str = "the table", strict: bool = False, decimal: str | None = None
) -> pl.Series:
    """Float64 from numbers as people write them: 1234.5, "1,234.5", "1.234,5", "1 234,5", "(12)", "12-".

    What cannot be read is null or, if `strict`, an error. `decimal` settles a column of nothing but "1,234".
    """
    if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null):
        return values.cast(pl.Float64)
    text = values.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and decimal != ",":
        return numbers
    text = _plain_signs(text)
    mark = decimal_mark(text) or decimal
    if mark is None and (unsure := text.filter(text.str.contains(_GROUPED_BY[","]))).len():
        raise InputError(
            f"In {source}, column {values.name!r} has numbers such as {unsure[0]!r}, where the comma could mark "
            "decimals or thousands. Save them with a decimal point and no thousands separator."
        )
    group, digits = "." if mark == "," else ",", pl.first()
    ungrouped = digits.str.replace_all(group, "", literal=True)
    digits = pl.when(digits.str.contains(_GROUPED_BY[group])).then(ungrouped).otherwise(digits)
    if mark == ",":
        digits = digits.str.replace(",", ".", literal=True)
    numbers = text.to_frame().select(digits.cast(pl.Float64, strict=False)).to_series().alias(values.name)
    if strict:
        refuse_unread(values, numbers, "a number", source)
    return numbers


def _plain_signs(text: pl.Series) -> pl.Series:
    text = text.str.normalize("NFKC").str.strip_chars().str.replace(r"^[−–]", "-")
    return text.str.replace(r"^\((.+)\)$|^([\d., ]+)-$", "-${1}${2}").str.replace_all(r"[ '’](\d{3})", "${1}")


def decimal_mark(text: pl.Series) -> str | None:
    """The decimal mark that most of these numbers prove, if any does."""
    commas, points = text.str.contains(_SURELY_DECIMAL_COMMA).sum(), text.str.contains(_SURELY_DECIMAL_POINT).sum()
    return "," if commas > points else "." if points else None


def is_missing(values: pl.Series) -> pl.Series:
    """Empty cells, and the usual ways to write "no value"."""
    return values.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def refuse_unread(values: pl.Series, parsed: pl.Series, kind: str, source: str) -> None:
    """Name the first value that is there but could not be parsed."""
    if parsed.null_count() and (rows := (parsed.is_null() & ~is_missing(values)).arg_true()).len():
        value = str(values[rows[0]])[:60]
        raise InputError(
            f"In {source}, row {rows[0] + 1} of column {values.name!r} has {value!r}, which is not {kind}."
        )


def parse_text(values: pl.Series) -> pl.Series:
    """Ids and names as tidy text: 7.0 is "7", spaces around go, accents are composed, and empty is null."""
    if values.dtype.is_float():
        values = values.fill_nan(None)
        whole = values.cast(pl.Int64, strict=False)
        values = whole if whole.eq_missing(values).all() else values
    if values.dtype.is_numeric():
        return values.cast(pl.String)
    text = values.cast(pl.String)
    distinct = text if len(text) < 2 else text.rle().struct.field("value").unique()  # quick on long runs
    if len(distinct) < 1_000 and all(cell is None or _PLAIN_TEXT.fullmatch(cell) for cell in distinct):
        return text
    tidy = distinct.str.replace_all("\xa0", " ").str.strip_chars(" \t\r\n\0").str.normalize("NFC").replace("", None)
    if tidy.str.contains(r"^\d+\.0$").all():  # ids that went through a column of floats
        tidy = tidy.str.strip_suffix(".0")
    return text if tidy.equals(distinct) else text.replace_strict(distinct, tidy, return_dtype=pl.String)


def parse_flags(values: pl.Series) -> pl.Series:
    """Boolean from true and false, yes and no, or 1 and 0; null from anything else."""
    if values.dtype == pl.Boolean:
        return values
    meanings = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
    words = values.cast(pl.String).str.strip_chars().str.to_lowercase()
    return words.replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def with_natural_type(
    values: pl.Series, *, decimal: str | None = None, source: str = "the table", tidy: bool = True
) -> pl.Series:
    """Text as whole numbers, numbers or flags if all of it is; codes such as "007" stay text."""
    if values.dtype != pl.String or values.null_count() == values.len():
        return values
    # Python looks at the first cells, as a call to Polars costs more, and a table may have thousands of columns.
    sample = [cell for cell in map(str.strip, values.drop_nulls().head(20)) if cell.lower() not in MISSING]
    if not all(map(_NUMBER_LIKE.fullmatch, sample)):
        return parse_text(values) if tidy else values
    if decimal == "," and any("," in cell for cell in sample) and values.str.contains(_PLAIN_COMMA).all():
        return values.str.replace_many([".", ","], ["", "."]).cast(pl.Float64, strict=False)
    whole = values.cast(pl.Int64, strict=False)
    if whole.null_count() == values.null_count():
        return whole if whole.cast(pl.String).equals(values) else values
    plain = values.cast(pl.Float64, strict=False)
    if not whole.count() and plain.count() == values.count() and decimal != ",":
        return values if values.str.contains(r"^\d+$|^\d+[eE]\d+$").any() else plain.fill_nan(None)
    text = values.str.strip_chars()
    present = text.filter(~is_missing(text))
    if present.is_empty() or present.str.contains(r"^(0\d+|\d{16,})$").any():
        return parse_text(values)
    if present.str.to_lowercase().is_in(["true", "false"]).all():
        return parse_flags(text)
    try:
        numbers = parse_numbers(text, source=source, strict=True, decimal=decimal).fill_nan(None)
    except InputError:  # whoever needs this column as numbers will be told
        return parse_text(values)
    return numbers.cast(pl.Int64) if present.str.contains(r"^-?\d+$").all() else numbers
