"""A fuzzy inference system: its variables, rules and choice of operators."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wayfare.core.errors import InputError, require_choice, warn
from wayfare.core.tables import as_frame
from wayfare.core.types import Floats, PathLike
from wayfare.fuzzy.defuzzify import ON_A_GRID, WEIGHTED
from wayfare.fuzzy.inference import firing_strengths, infer
from wayfare.fuzzy.norms import S_NORMS, SYNONYMS, T_NORMS
from wayfare.fuzzy.rules import Rule, parse_rule, rule_text
from wayfare.fuzzy.sets import Variable

MAX_POINTS = 1_000_001
_DEFAULTS = {  # AND, OR, implication, aggregation, defuzzification
    "mamdani": ("min", "max", "min", "max", "centroid"),
    "larsen": ("min", "max", "prod", "max", "centroid"),
    "sugeno": ("prod", "probor", "prod", "sum", "wtaver"),
}


class FuzzySystem:
    """A Mamdani, Larsen or Sugeno system. `rules` are sentences, one text with a rule on each line, or `Rule`s.

    An operator left as None is the usual one for the `kind`. A Larsen system is a Mamdani system whose implication
    is the product, and reports that kind.
    """

    def __init__(
        self,
        inputs: Iterable[Variable],
        outputs: Iterable[Variable],
        rules: str | Iterable[str | Rule],
        *,
        kind: str = "mamdani",
        name: str = "system",
        and_method: str | None = None,
        or_method: str | None = None,
        implication: str | None = None,
        aggregation: str | None = None,
        defuzzification: str | None = None,
    ) -> None:
        require_choice("kind", kind, _DEFAULTS)
        self.name, self.kind = name, "sugeno" if kind == "sugeno" else "mamdani"
        usual = _DEFAULTS[kind]
        self.and_method = _chosen("The AND method", and_method or usual[0], T_NORMS)
        self.or_method = _chosen("The OR method", or_method or usual[1], S_NORMS)
        self.implication = _chosen("The implication", implication or usual[2], T_NORMS)
        self.aggregation = _chosen("The aggregation", aggregation or usual[3], S_NORMS)
        allowed = WEIGHTED if kind == "sugeno" else ON_A_GRID + WEIGHTED
        self.defuzzification = _chosen("The defuzzification", defuzzification or usual[4], allowed)
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        if isinstance(rules, str):
            rules = [line for line in rules.splitlines() if line.strip()]
        self.rules = tuple(
            rule if isinstance(rule, Rule) else parse_rule(rule, self.inputs, self.outputs) for rule in rules
        )
        self._check_variables()
        self._check_rules()

    def evaluate(self, inputs: Any, *, points: int = 101) -> Floats:
        """Rows by outputs, from rows by inputs or from a table with a column named after each input.

        A Mamdani output is sampled at `points` values over its range. A row with a missing input gives NaN. So does
        one for which no rule fires, with one warning for the whole call.
        """
        if not isinstance(points, int | np.integer) or not 2 <= points <= MAX_POINTS:
            raise InputError(f"points must be a whole number from 2 to {MAX_POINTS:,}; got {points!r}.")
        rows = self._rows(inputs)
        complete = np.asarray(np.isfinite(rows).all(axis=1))
        results = infer(self, rows if complete.all() else np.where(complete[:, None], rows, 0.0), int(points))
        if len(silent := np.flatnonzero(complete & np.isnan(results).any(axis=1))):
            warn(
                f"No rule fires for {len(silent):,} of {len(rows):,} rows, so their outputs are NaN. "
                f"The first has the inputs {rows[silent[0]].tolist()}."
            )
        results[~complete] = np.nan
        return results

    def firing_strengths(self, inputs: Any) -> Floats:
        """Rows by rules: how strongly each rule fires, with its weight."""
        return firing_strengths(self, self._rows(inputs)).T

    def rule_texts(self) -> list[str]:
        return [rule_text(rule, self.inputs, self.outputs) for rule in self.rules]

    def save(self, path: PathLike) -> None:
        """Write a `.fis` file."""
        from wayfare.fuzzy.fis import write_fis

        write_fis(self, path)

    def __str__(self) -> str:
        return "\n".join(self.rule_texts())

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(variable.name for variable in side) for side in (self.inputs, self.outputs))
        return f"<FuzzySystem {self.name!r}: {self.kind}, {len(self.rules)} rules, {inputs} -> {outputs}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FuzzySystem) and vars(self) == vars(other)

    def _rows(self, inputs: Any) -> Floats:
        names = [variable.name for variable in self.inputs]
        wanted = f"one column for each of {', '.join(names)}"
        if isinstance(inputs, Mapping):
            inputs = {name: np.atleast_1d(values) for name, values in inputs.items()}
        if isinstance(inputs, Mapping) or hasattr(inputs, "columns"):
            table = as_frame(inputs, "the inputs")
            if len(set(names) & set(table.columns)) == len(names):
                table = table.select(names)
            elif {name.casefold() for name in names} & {name.casefold() for name in table.columns}:
                raise InputError(f"The inputs need {wanted}. They have: {', '.join(table.columns)}.")
            inputs = table.to_numpy()
        try:
            rows = np.asarray(inputs, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"The inputs must be numbers, with {wanted}: {error}") from error
        if rows.ndim < 2 and (len(names) == 1 or rows.size in (0, len(names))):
            rows = rows.reshape(-1, len(names))
        if rows.ndim != 2 or rows.shape[1] != len(names):
            raise InputError(f"The inputs need {wanted}; got an array of shape {rows.shape}.")
        return rows

    def _check_variables(self) -> None:
        if not self.inputs or not self.outputs:
            raise InputError("A fuzzy system needs at least one input and one output.")
        for side, is_sugeno in ((self.inputs, False), (self.outputs, self.kind == "sugeno")):
            for variable, each in [(owner, each) for owner in side for each in owner.sets]:
                if each.is_sugeno != is_sugeno:
                    raise InputError(
                        f"{each.name!r} of {variable.name!r} is {each.shape}. The outputs of a Sugeno system are "
                        "constant or linear, and no other sets are."
                    )
                if each.shape == "linear" and len(each.parameters) != len(self.inputs) + 1:
                    raise InputError(
                        f"{each.name!r} of {variable.name!r} needs {len(self.inputs) + 1} numbers, one for each input "
                        f"and a constant; it has {len(each.parameters)}."
                    )

    def _check_rules(self) -> None:
        for number, rule in enumerate(self.rules, 1):
            for side, statements in ((self.inputs, sum(rule.conditions, ())), (self.outputs, rule.conclusions)):
                for variable, index, *_ in statements:
                    if not 0 <= variable < len(side):
                        raise InputError(f"Rule {number} names variable {variable + 1} of {len(side)}.")
                    if not 0 <= index < len(side[variable].sets):
                        raise InputError(
                            f"Rule {number} names set {index + 1} of {side[variable].name!r}, "
                            f"which has {len(side[variable].sets)}."
                        )


def _chosen(role: str, name: str, allowed: tuple[str, ...]) -> str:
    name = SYNONYMS.get(name.lower(), name.lower())
    require_choice(role, name, allowed)
    return name
