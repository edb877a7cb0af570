import pytest
from sklearn.utils.estimator_checks import check_estimator

from wayfare import learn


@pytest.mark.parametrize("name", learn.__all__)
def test_estimators_keep_scikit_learns_contract(name):
    results = check_estimator(getattr(learn, name)(), on_fail=None, on_skip=None)
    assert len(results) > 30
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
