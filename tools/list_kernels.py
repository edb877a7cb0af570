"""List the kernels that each job calls, with their arguments' types, for `wayfare.workflow.compiling`.

python tools/list_kernels.py
"""

import json
import os
import tempfile
from pathlib import Path

import numba

from wayfare.core import kernels
from wayfare.predict.destination import DestinationModel
from wayfare.simulate import town
from wayfare.workflow import compiling
from wayfare.workflow.demo import run_demo
from wayfare.workflow.inputs import make_diary
from wayfare.workflow.main_job import run


def described(kind):
    """A Numba type, as `compiling.example` takes it."""
    if isinstance(kind, numba.types.BaseTuple):
        named = getattr(kind, "instance_class", None)
        return [f"{named.__module__}:{named.__name__}" if named else "tuple", *map(described, kind)]
    if isinstance(kind, numba.types.Array):
        return f"{'' if kind.mutable else 'frozen '}{kind.dtype}{'[]' * kind.ndim}"
    return str(kind)


def called_by(work):
    """Each kernel and signature that this work calls from Python, in the order of the kernels' first calls."""
    kernels._compiled.clear()
    work()
    compiled = kernels._compiled.items()
    return [(f"{each.__module__}:{each.__name__}", kinds) for each, made in compiled for kinds in made.signatures]


def main(at):
    place = town(people=8, days=14)
    logs, osm, gtfs = at / "logs.csv", at / "town.osm.pbf", at / "town.zip"
    place.fixes.write_csv(logs)
    place.write_osm(osm)
    place.write_gtfs(gtfs)
    jobs = {
        "diary": called_by(lambda: make_diary(logs, at / "plain")),
        "osm": called_by(lambda: make_diary(logs, at / "mapped", osm=osm)),
        "gtfs": called_by(lambda: make_diary(logs, at / "timed", osm=osm, gtfs=gtfs)),
        "destination": called_by(lambda: DestinationModel().fit(place.diary)),
        "models": called_by(lambda: run(logs, at / "run")),
        "demo": called_by(lambda: run_demo(at / "demo")),
    }
    lines = []
    for name, kinds in dict.fromkeys(call for job in reversed(jobs.values()) for call in job):
        words = [described(kind) for kind in kinds]
        if kinds == tuple(numba.typeof(compiling.example(word)) for word in words):
            lines.append(json.dumps([next(job for job in jobs if (name, kinds) in jobs[job]), name, words]) + "\n")
        else:
            print(f"{name} is left out: the list has no words for {kinds}")
    compiling.LIST.write_text("".join(lines), newline="\n")


if __name__ == "__main__":
    os.environ["WAYFARE_THREADS"] = "1"  # so that the order is the same each time
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
