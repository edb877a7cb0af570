"""The report's size, and the time that it takes to write: python benchmarks/report.py [speed] [SAVED_DIARY ...]"""

import sys
import tempfile
import time
from pathlib import Path

from harness import best_seconds

import wayfare as wf
from wayfare.report import write_report


def measure(name, diary, path):
    began = time.process_time()
    wall = best_seconds(lambda: write_report(diary, path), repeats=2)
    processor = (time.process_time() - began) / 2
    print(f"{name}: {path.stat().st_size / 1e6:.1f} MB, {wall:.2f} s, {processor:.2f} s of processor time", flush=True)


def main():
    decade = wf.simulate.town(people=1, days=3653, phones=["motion"], seed=2)
    diaries = {"the town": wf.simulate.town().diary, "one person, ten years": decade.diary}
    diaries |= {saved: wf.Diary.load(saved) for saved in sys.argv[1:] if saved != "speed"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        write_report(diaries["the town"], path)  # loads the libraries
        for name, diary in diaries.items():
            measure(name, diary, path)


if __name__ == "__main__":
    main()
