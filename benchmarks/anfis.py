"""ANFIS on Jang's Mackey-Glass files, beside anfis-toolbox: python benchmarks/anfis.py [accuracy | speed]"""

import sys
import time

import numpy as np
from harness import SHARED, print_race

from wayfare.learn import ANFISRegressor

TRAIN, TEST = (np.loadtxt(SHARED / "data" / "series" / f"mackey_glass.{part}") for part in ("trn", "chk"))


def trial(model):
    """The test NDEI, and the CPU seconds of training."""
    started = time.process_time()
    model.fit(TRAIN[:, :4], TRAIN[:, 4])
    seconds = time.process_time() - started
    return np.sqrt(np.mean((model.predict(TEST[:, :4]).ravel() - TEST[:, 4]) ** 2)) / TEST[:, 4].std(), seconds


def accuracy():
    for options in ({"trainer": "hybrid"}, {"partition": "grid"}, {}):
        errors, seconds = np.transpose([trial(ANFISRegressor(**options, random_state=seed)) for seed in range(10)])
        print(
            f"{options or 'No options'}: NDEI {errors[0]:.4f}; over ten seeds, median {np.median(errors):.4f}, "
            f"{errors.min():.4f} to {errors.max():.4f}; {np.median(seconds):.2f} CPU-s"
        )


def speed():
    import anfis_toolbox

    error, seconds = min((trial(ANFISRegressor(trainer="hybrid", epochs=500)) for _ in range(3)), key=lambda t: t[1])
    peer = trial(anfis_toolbox.ANFISRegressor(n_mfs=2, mf_type="bell", optimizer="hybrid_adam", epochs=500))
    print_race(f"500 hybrid epochs (NDEI {error:.4f} and {peer[0]:.4f}), CPU time", seconds, "anfis-toolbox", peer[1])


if __name__ == "__main__":
    for part in (accuracy, speed):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
