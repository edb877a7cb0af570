"""Octave's test cases, and Mamdani inference beside pyfuzzylite: python benchmarks/fuzzy.py [accuracy | speed]

pyfuzzylite needs an older NumPy, so uv runs this file again, with the argument `peer`, in an environment of its own.
"""

import json
import subprocess
import sys
import time

import numpy as np
from harness import SHARED, print_race

ROWS = np.random.default_rng(0).uniform(0, 10, (100_000, 2))
POINTS = 200
THIRDS = {"poor": [-5, 0, 5], "fair": [0, 5, 10], "good": [5, 10, 15]}
TIPS = {"low": [0, 5, 10], "middling": [10, 15, 20], "high": [20, 25, 30]}
RULES = [
    "if service is poor or food is poor then tip is low",
    "if service is fair then tip is middling",
    "if service is good or food is good then tip is high",
]


def timed(call):
    """The least CPU time of three calls, and the first results."""
    seconds = []
    for _ in range(3):
        started = time.process_time()
        results = call()
        seconds.append(time.process_time() - started)
    return min(seconds), np.ravel(results)[:1000].tolist()


def accuracy():
    from wayfare.fuzzy import read_fis

    folder, passed = SHARED / "data" / "fuzzy", []
    for name, case in json.loads((folder / "expected.json").read_text()).items():
        results = read_fis(folder / name).evaluate(case["inputs"], points=case["points"])
        passed += list(np.abs(results - case["outputs"]).max(axis=1) <= case["tolerance"])
    print(f"Octave's cases within tolerance: {sum(passed)} of {len(passed)}")


def speed():
    from wayfare.fuzzy import FuzzySystem, Variable

    def variable(name, top, sets):
        return Variable(name, (0, top), {label: ("trimf", corners) for label, corners in sets.items()})

    system = FuzzySystem(
        [variable("service", 10, THIRDS), variable("food", 10, THIRDS)], [variable("tip", 30, TIPS)], RULES
    )
    seconds, results = timed(lambda: system.evaluate(ROWS, points=POINTS))
    isolated = [
        "uv",
        "run",
        "--quiet",
        "--isolated",
        "--no-project",
        "--with",
        "pyfuzzylite",
        "python",
        __file__,
        "peer",
    ]
    peer_seconds, peer_results = json.loads(subprocess.run(isolated, stdout=subprocess.PIPE, check=True).stdout)
    print_race("Mamdani, 100,000 rows, 200 points, CPU time", seconds, "pyfuzzylite", peer_seconds)
    print(f"Largest difference, on a range of 30: {np.abs(np.subtract(results, peer_results)).max():.4f}")


def peer():
    import fuzzylite as fl

    def terms(sets):
        return [fl.Triangle(label, *corners) for label, corners in sets.items()]

    inputs = [fl.InputVariable(name, minimum=0, maximum=10, terms=terms(THIRDS)) for name in ("service", "food")]
    tip = fl.OutputVariable(
        "tip", minimum=0, maximum=30, aggregation=fl.Maximum(), defuzzifier=fl.Centroid(POINTS), terms=terms(TIPS)
    )
    norms = {"conjunction": fl.Minimum(), "disjunction": fl.Maximum(), "implication": fl.Minimum()}
    block = fl.RuleBlock(activation=fl.General(), rules=[fl.Rule.create(rule) for rule in RULES], **norms)
    engine = fl.Engine(input_variables=inputs, output_variables=[tip], rule_blocks=[block])

    def run():
        engine.input_values = ROWS
        engine.process()
        return tip.value

    print(json.dumps(timed(run)))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("accuracy", "speed"):
        {"accuracy": accuracy, "speed": speed, "peer": peer}[name]()
