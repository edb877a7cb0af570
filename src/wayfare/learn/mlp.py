"""Multilayer perceptrons trained by Levenberg-Marquardt."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from wayfare.core.errors import InputError
from wayfare.core.types import Floats
from wayfare.learn.layers import Layers
from wayfare.learn.marquardt import Descent, minimise
from wayfare.learn.network import Network, NetworkClassifier, NetworkRegressor
from wayfare.learn.samples import Samples, whole_numbers

MAX_WEIGHTS = 10_000  # JᵀJ then takes 800 MB, and each step solves it


class _LM(Network):
    _LEARNED = ("layer_sizes", "weights")
    _LEAST_GOAL = 0.0

    def __init__(
        self,
        *,
        hidden_layers: Sequence[int] | Sequence[Sequence[int]] = (10,),
        max_steps: int = 100,
        patience: int = 6,
        goal: float = 0.0,
        validation_fraction: float = 0.25,
        random_state: Any = 0,
    ) -> None:
        self.hidden_layers = hidden_layers
        self.max_steps = max_steps
        self.patience = patience
        self.goal = goal
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def _train(self, training: Samples, held_out: Samples | None, given: Samples, random: Any) -> None:
        for name in ("max_steps", "patience"):
            whole_numbers(name, getattr(self, name), least=1)
        layouts = self._layouts(training.outputs)
        descents = [self._descend(layers, training, held_out, random) for layers in layouts]
        cells = len(held_out or training) * training.outputs
        errors = [min(descent.held_out_errors or descent.errors) / cells for descent in descents]
        self.search_ = [
            {"choice": tuple(layers.sizes[1:-1]), "weights": layers.weight_count, "error": error}
            for layers, error in zip(layouts, errors, strict=True)
        ]
        best = int(np.argmin(errors))
        self.layer_sizes_, self.weights_ = np.array(layouts[best].sizes), descents[best].weights
        self.hidden_layers_, self.validation_error_ = self.search_[best]["choice"], errors[best]
        self.loss_curve_ = np.array(descents[best].errors) / (len(training) * training.outputs)
        self.n_iter_ = len(self.loss_curve_) - 1

    def _layouts(self, outputs: int) -> list[Layers]:
        given: Any = self.hidden_layers
        choices = given if np.iterable(given) and any(np.iterable(choice) for choice in given) else [given]
        hidden = [[] if np.size(choice) == 0 else whole_numbers("hidden_layers", choice, least=1) for choice in choices]
        layouts = [Layers([self.n_features_in_, *sizes, outputs]) for sizes in hidden]
        if (most := max(layers.weight_count for layers in layouts)) > MAX_WEIGHTS:
            raise InputError(
                f"hidden_layers={given!r} makes {most:,} weights, and Levenberg-Marquardt is limited to "
                f"{MAX_WEIGHTS:,}. Use smaller layers or fewer inputs."
            )
        return layouts

    def _descend(self, layers: Layers, training: Samples, held_out: Samples | None, random: Any) -> Descent:
        return minimise(
            layers.start(random),
            partial(layers.error, samples=training),
            partial(layers.linearise, samples=training),
            steps=self.max_steps,
            held_out_error=partial(layers.error, samples=held_out) if held_out else None,
            patience=self.patience,
            goal=max(self.goal, self._LEAST_GOAL) * len(training) * training.outputs,
            damping=1.0,
        )

    def _answer(self, inputs: Floats) -> Floats:
        return Layers(self.layer_sizes_.tolist()).answer(self.weights_, inputs)


class LMClassifier(NetworkClassifier, _LM):
    """A perceptron with one output for each class. Its options and results are those of `LMRegressor`."""

    _LEAST_GOAL = 1e-4  # outputs within 0.01 of their 0 or 1 have nothing more to say of the class


class LMRegressor(NetworkRegressor, _LM):
    """A perceptron with tanh hidden layers and linear outputs, trained by Levenberg-Marquardt.

    `hidden_layers` is the size of each layer, such as (10, 5), or a list of such layouts to choose from on the
    validation rows. Training ends after `max_steps`, after `patience` steps that do no better on those rows, or when
    the mean squared error (of standardised targets) reaches `goal`. `validation_fraction=0` trains on every row.

    Fitting sets `hidden_layers_`, `weights_`, `loss_curve_`, `n_iter_`, `validation_error_`, and `search_`: each
    layout that was tried, with its number of weights and its mean squared error on the validation rows.
    """
