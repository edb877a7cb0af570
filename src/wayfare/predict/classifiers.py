"""Simple methods that serve any labelling task, on its few `Cases.inputs`."""

import numpy as np

from wayfare.core.process import hiding
from wayfare.core.types import Array, Floats
from wayfare.predict.labelling import Cases, Classifier
from wayfare.predict.thesis import ThesisNetwork


class Commonest(Classifier[Cases]):
    """Always the commonest label. It is made as any `Classifier` is."""

    BASELINE = True

    def fit(self) -> None:
        codes = self.history.codes()[self.history.examples]
        self._shares = np.bincount(codes) / len(codes)

    def predict(self, cases: Cases) -> Floats:
        return np.tile(self._shares, (cases.rows.height, 1))


class Tree(Classifier[Cases]):
    """A small decision tree. It is made as any `Classifier` is."""

    BASELINE = True
    leaves = 18

    def fit(self) -> None:
        with hiding("pandas"):
            from sklearn.tree import DecisionTreeClassifier

        examples = self.history.examples
        self._tree = DecisionTreeClassifier(max_leaf_nodes=self.leaves, random_state=0)
        self._tree.fit(np.nan_to_num(self.inputs(self.history)[examples], nan=-1), self.history.codes()[examples])

    def predict(self, cases: Cases) -> Floats:
        return np.asarray(self._tree.predict_proba(np.nan_to_num(self.inputs(cases), nan=-1)))

    def inputs(self, cases: Cases) -> Array:
        """The features of these `cases`, as an array."""
        return cases.inputs(self.history).to_numpy()


class Thesis(Classifier[Cases]):
    """The thesis's "rbf" or "mlp" network, by the name that it is listed under. It is made as any `Classifier` is."""

    network_: ThesisNetwork

    def fit(self) -> None:
        history, examples = self.history, self.history.examples
        validation = history.rows.filter(examples).get_column("validation", default=None)
        self.network_ = ThesisNetwork.fit(
            self.name,
            history.inputs(history).to_numpy()[examples],
            history.codes()[examples],
            classes=len(history.classes),
            validation=validation.to_numpy() if validation is not None and validation.any() else None,
            layers=self.layers,
            seed=self.seed,
        )

    def predict(self, cases: Cases) -> Floats:
        return self.network_.probabilities(cases.inputs(self.history).to_numpy())
