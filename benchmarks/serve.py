"""The server's throughput beside whereami's forest, and its behaviour with 1,000 devices.

    python benchmarks/serve.py [single] [devices] [gateways] [rounds] [store] [workers]

All scans are simulated, with 548 channels. Each site is the office's plan trained with defaults.
`devices`, `gateways` and `rounds` post on a timetable; `store` and `workers` without pause.
Client and server share the machine, so the server's CPU time is given beside the wall clock.
"""

from __future__ import annotations

import argparse
import asyncio
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
import psutil
import uvloop

from gsmloc_core import ScanTable, Site, train
from gsmloc_sim.simulator import Simulator
from gsmloc_sim.trip import Trip

PERIOD = 0.3
WALKS = 20
RUSH = 15
"""Seconds of each device's scans, when they are posted at once."""
SITE = "/api/sites/bench0"
SHAPES = {"devices": (1, 10), "gateways": (100, 3), "rounds": (100, 1)}
"""Devices a batch, and scans of each."""
RIVALS = {"store": (["--keep", "0"], []), "workers": ([], ["--workers", "2"])}
"""Two sets of options, whose throughput is compared."""
PARTS = ("single", *SHAPES, *RIVALS)
encode = msgspec.json.encode


class Connection:
    """The least HTTP client that will do, so that the client is not what is measured."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    @classmethod
    async def to(cls, port: int) -> Connection:
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    async def ask(self, path: str, body: bytes = b"") -> bytes:
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
        self.writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        headers = await self.reader.readuntil(b"\r\n\r\n")
        length = re.split(rb"content-length: (\d+)", headers)[1]
        reply = await self.reader.readexactly(int(length))
        if not headers.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(reply)
        return reply


@contextmanager
def running(*command: str) -> Iterator[tuple[int, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as state:
        unset = dict.fromkeys(["GSMLOC_TOKEN", "GSMLOC_MQTT", "GSMLOC_SOURCE", "GSMLOC_STORE"], "")
        process = psutil.Popen(
            [sys.executable, *command, "--port", str(port)],
            env=os.environ | unset | {"STATE_DIRECTORY": state},
            stderr=subprocess.DEVNULL,
        )
        try:
            while not any(each.laddr.port == port for each in process.net_connections()):
                if process.poll() is not None:
                    raise RuntimeError(f"{command} did not start")
                time.sleep(0.1)
            yield port, process
        finally:
            process.terminate()
            process.wait()


def cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))


def mebibytes(process: psutil.Process) -> int:
    return sum(each.memory_info().rss for each in (process, *process.children())) >> 20


def percentiles(seconds: list[float]) -> str:
    return "p50 {:.2f} ms, p99 {:.2f} ms".format(*1000 * np.percentile(seconds, [50, 99]))


async def single(
    name: str, walks: list[ScanTable], port: int, process: psutil.Process
) -> tuple[float, float]:
    """Each walk's device posts a scan when its last is answered. Gives wall and CPU time a scan."""
    latencies: list[float] = []
    right: list[bool] = []

    def prepared(number: int, walk: ScanTable) -> list[tuple[bytes, str]]:
        device = f"{number} of {len(walks)}"
        levels = (dict(zip(walk.channels, row, strict=True)) for row in walk.levels.tolist())
        return [
            (encode({"device": device, "time": scan.time, "levels": heard}), scan.zone)
            for scan, heard in zip(walk, levels, strict=True)
        ]

    async def client(posts: list[tuple[bytes, str]]) -> None:
        connection = await Connection.to(port)
        for body, zone in posts:
            sent = time.perf_counter()
            reply = await connection.ask(f"{SITE}/scan", body)
            latencies.append(time.perf_counter() - sent)
            right.append(msgspec.json.decode(reply)["zone"] == zone)

    posts = [prepared(*each) for each in enumerate(walks)]
    await (await Connection.to(port)).ask(f"{SITE}/scan", posts[0][0][0])
    start, cpu = time.perf_counter(), cpu_seconds(process)
    await asyncio.gather(*map(client, posts))
    wall, cpu = (
        (time.perf_counter() - start) / len(right),
        (cpu_seconds(process) - cpu) / len(right),
    )
    print(
        f"single, {len(walks)} at once, {name}: {len(right):,} scans, {1 / wall:,.0f} a second, "
        f"{percentiles(latencies)}, {1e6 * cpu:,.0f} us of CPU a scan, {np.mean(right):.1%} right"
    )
    return wall, cpu


async def load(
    name: str,
    walks: list[ScanTable],
    port: int,
    process: psutil.Process,
    options: argparse.Namespace,
    shared: int,
    held: int,
    paced: bool = True,
) -> float:
    """Each client posts for `shared` devices, `held` scans of each at a time, on a fixed timetable.

    Latency counts from when a batch was due, so a server that falls behind shows it. Unless
    `paced`, a batch is due when the one before is answered. Gives the scans a second.
    """
    levels = [[encode(row) for row in walk.levels.tolist()] for walk in walks]
    channels, count = (
        encode(walks[0].channels),
        round((options.seconds if paced else RUSH) / PERIOD),
    )
    clients = [range(options.devices)[n : n + shared] for n in range(0, options.devices, shared)]
    await (await Connection.to(port)).ask("/health")
    connections = [await Connection.to(port) for _ in clients]
    latencies: list[float] = []
    memory: list[int] = []
    answered = 0

    def scan(device: int, step: int) -> bytes:
        walk = levels[device % WALKS]
        row = walk[(step + 16 * (device // WALKS)) % len(walk)]
        return b'{"device":"d%d","time":%f,"levels":%b}' % (device, epoch + step * PERIOD, row)

    async def client(number: int) -> None:
        nonlocal answered
        path = f"/api/sites/bench{number % options.sites}/scans"
        for first in range(0, count, held):
            due = start + PERIOD * (first + held * number / len(clients))
            due = due if paced else time.perf_counter()
            await asyncio.sleep(due - time.perf_counter())
            steps = range(count)[first : first + held]
            rows = b",".join(scan(device, step) for step in steps for device in clients[number])
            body = b'{"channels":%b,"scans":[%b]}' % (channels, rows)
            reply = await connections[number].ask(path, body)
            latencies.append(max(0, time.perf_counter() - due))
            answered += len(msgspec.json.decode(reply)["estimates"])
            if 6 * answered >= (len(memory) + 1) * count * options.devices:
                memory.append(mebibytes(process))

    for connection in connections:
        await connection.ask("/ping")
    epoch = time.time() - PERIOD * (held if paced else count)
    start, cpu = time.perf_counter(), cpu_seconds(process)
    await asyncio.gather(*map(client, range(len(clients))))
    wall, cpu = time.perf_counter() - start, cpu_seconds(process) - cpu
    metrics = await (await Connection.to(port)).ask("/metrics")
    counted = sum(map(float, re.findall(rb"\ngsmloc_scans_total\S* (\S+)", metrics)))
    health = msgspec.json.decode(await (await Connection.to(port)).ask("/health"))["status"]
    print(
        f"{name}, batches of {shared} x {held}: sent {count * options.devices:,}, answered "
        f"{answered:,}, counted {counted:,.0f} in {wall:.1f} s; {percentiles(latencies)}; "
        f"{1e6 * cpu / answered:,.0f} us of CPU a scan ({cpu / wall:.0%} of a core); "
        f"MiB after each sixth: {memory}; health {health}"
    )
    return answered / wall


def serve_peer(folder: str, port: int) -> None:
    """The same framework around whereami's forest, with no checks and no tracking."""
    import uvicorn
    from litestar import Litestar, Request, post

    from peers import forest

    survey = Site.open(folder).scans()
    model = forest().fit(survey.levels, survey.zones)

    @post(f"{SITE}/scan", status_code=200, signature_types=[Request])
    async def place(request: Request) -> bytes:
        heard = msgspec.json.decode(await request.body())["levels"]
        levels = np.array([[heard.get(channel) for channel in survey.channels]], float)
        return encode({"zone": str(model.predict(levels)[0])})

    uvicorn.run(Litestar([place]), port=port, log_level="warning", access_log=False)


def measure(options: argparse.Namespace, parent: Path) -> None:
    simulator = Simulator.of("office")
    folder, *others = folders = [parent / f"bench{number}" for number in range(options.sites)]
    for each in folders:
        each.mkdir()
        (each / "site.yaml").write_bytes(
            encode({"name": each.name, "edges": simulator.graph.edges})
        )
    site = Site.open(folder)
    site.surveys.add([("simulated", simulator.survey(count=300, days=2), "dBm")])
    print(train(site).provenance.recipe)
    for each in others:
        shutil.copy(folder / "model.zip", each)
    ours = ["-m", "gsmloc_core", "serve", *map(str, folders), "--workers", options.workers]
    ours += ["--store", options.store] if options.store else []
    ours += ["--adapter", options.adapter] if options.adapter else []
    parts = options.parts or PARTS

    if "single" in parts:
        with running(*ours) as server, running(__file__, "--peer", str(folder)) as forest:
            for clients in (1, 10):
                trips = (Trip(count=5_000 // clients, day=10, seed=n) for n in range(clients))
                walks = list(map(simulator.scans, trips))
                own = uvloop.run(single("gsmloc", walks, *server))
                peer = uvloop.run(single("forest", [w[: len(w) // 5] for w in walks], *forest))
                print("  {:.1f} times by the clock, {:.1f} by CPU".format(*np.divide(peer, own)))

    length = round(max(options.seconds, RUSH) / PERIOD) + 16 * options.devices // WALKS
    walks = [simulator.scans(Trip(count=length, day=10, seed=seed)) for seed in range(WALKS)]
    for name, shape in SHAPES.items():
        if name in parts:
            with running(*ours) as server:
                uvloop.run(load(name, walks, *server, options, *shape))

    def rushed(more: list[str]) -> float:
        with running(*ours, *more) as server:
            name = " ".join(more) or "defaults"
            return uvloop.run(load(name, walks, *server, options, *SHAPES["devices"], paced=False))

    for name, rivals in RIVALS.items():
        if name in parts:
            first, second = np.median([[*map(rushed, rivals)] for _ in range(options.runs)], axis=0)
            print(
                f"{name}: {first:,.0f} and {second:,.0f} scans a second, {second / first:.2f} times"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--devices", type=int, default=1_000)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--sites", type=int, default=1)
    parser.add_argument("--workers", default="1")
    parser.add_argument("--store", help="an empty database; by default a temporary SQLite file")
    parser.add_argument("--runs", type=int, default=3, help="of each comparison, for a median")
    parser.add_argument("--adapter", help="another adapter than the default, or none")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    parser.add_argument("--port", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if options.peer:
        serve_peer(options.peer, options.port)
        return
    with tempfile.TemporaryDirectory() as folder:
        measure(options, Path(folder))


if __name__ == "__main__":
    main()
