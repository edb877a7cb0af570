"""A load test of `wayfare serve` on loopback: 1,000 people, a fifth of them moving, one fix a request.

python benchmarks/service.py [REQUESTS_A_SECOND] [SECONDS]

Requests leave on a fixed schedule and each is timed from when it was due, so a stall counts against the service.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import uvloop

import wayfare as wf

PEOPLE, CONNECTIONS, STEP_S = 1000, 64, 15


def scripts(diary, steps):
    """Each person's requests: a resident's long trip for every fifth, and their home for the rest."""
    trips = diary.trips.filter(pl.col("finished_at") - pl.col("started_at") > timedelta(seconds=steps * STEP_S * 0.6))
    start = diary.fixes["time"].max().timestamp() + 86_400
    residents = diary.people["user_id"].to_list()
    for person in range(PEOPLE):
        trip = trips.row(person % trips.height, named=True)
        fixes = diary.fixes.filter(trip_id=trip["trip_id"])
        along = np.linspace(0, fixes.height - 1, steps) * (person % 5 == 0)
        lat, lon = (np.interp(along, np.arange(fixes.height), fixes[axis]) for axis in ("lat", "lon"))
        user_id = residents[person] if person < len(residents) else f"guest-{person}"
        bodies = [
            json.dumps({"time": start + step * STEP_S, "lat": lat[step], "lon": lon[step]}) for step in range(steps)
        ]
        head = f"POST /users/{user_id}/fixes HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        yield [f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode() for body in bodies]


async def drive(port, requests, rate):
    started, waits, moving = time.perf_counter() + 0.2, [], []

    async def connection(first):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in range(first, len(requests), CONNECTIONS):
            due = started + number / rate
            await asyncio.sleep(due - time.perf_counter())
            writer.write(requests[number])
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
            if not head.startswith(b"HTTP/1.1 200"):
                sys.exit(f"Refused: {body}")
            waits.append(time.perf_counter() - due)
            moving.append(b'"moving"' in body)
        writer.close()

    await asyncio.wait_for(asyncio.gather(*map(connection, range(CONNECTIONS))), 300)
    return len(waits) / (time.perf_counter() - started), np.percentile(waits, [50, 99]) * 1000, np.mean(moving)


def main(rate=1100, seconds=30):
    with tempfile.TemporaryDirectory() as folder:
        diary = wf.build_diary(wf.simulate.town().fixes)
        wf.DestinationModel().fit(diary).save(Path(folder, "models", "destination"))
        wf.NextPlaceModel().fit(diary).save(Path(folder, "models", "next-place"))
        rounds = rate * seconds // PEOPLE // 3
        requests = [request for step in zip(*scripts(diary, 3 + 3 * rounds), strict=True) for request in step]
        command = [
            Path(sys.executable).with_name("wayfare"),
            "serve",
            folder,
            "--port",
            "0",
            "--state",
            f"{folder}/state",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = int(server.stdout.readline().rstrip("/\n").rpartition(":")[2])
                process, cuts = psutil.Process(server.pid), [0, *range(3 * PEOPLE, len(requests) + 1, rounds * PEOPLE)]
                for name, first, last in zip(("everyone joins", "then", "then", "then"), cuts, cuts[1:], strict=False):
                    cpu = sum(process.cpu_times()[:2])
                    served, (median, slow), moving = uvloop.run(drive(port, requests[first:last], rate))
                    cpu = (sum(process.cpu_times()[:2]) - cpu) / (last - first) * 1000
                    print(
                        f"{name}: {served:.0f} a second, {moving:.0%} moving, median {median:.1f} ms, 99th percentile "
                        f"{slow:.1f} ms, {cpu:.2f} ms of CPU each, {process.memory_info().rss / 1e6:.0f} MB"
                    )
            finally:
                server.kill()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
