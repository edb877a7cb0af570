"""Estimators that know nothing of travel, with scikit-learn's interface."""

from wayfare.core.lazy import lazy_names

_HOMES = {
    "RBFClassifier": "rbf",
    "RBFRegressor": "rbf",
    "LMClassifier": "mlp",
    "LMRegressor": "mlp",
    "ANFISRegressor": "anfis",
    "SelfOrganizingMap": "som",
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _HOMES)
