"""Measure gathering: its speed and memory, and the accuracy that is left after a real broker.

See docs/gathering.md for the method.
"""

from __future__ import annotations

import argparse
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from accuracy import gsmloc
from gsmloc_core import Scan, ScanTable, Site, open_scanner, read_table, write_table

START = 1_770_000_000
LONGEST_GAP = 60.0
DEVICE = "tag"

# In a process of its own, whose peak memory is then that of reading alone.
READ = """
import json, sys, time
from gsmloc_core import open_scanner
start = time.process_time()
if len(sys.argv) > 2:
    with open_scanner(f"espresense:{sys.argv[1]}?devices={sys.argv[2]}") as scanner:
        sum(map(len, scanner.blocks()))
else:
    for line in open(sys.argv[1]):
        json.loads(line.split(" ", 2)[2])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(time.process_time() - start, int(peak.split()[1]) / 1024)
"""

Report = tuple[float, str, str]


def report(seconds: float, device: str, node: str, level: float) -> Report:
    payload = {"mac": "c20000000001", "id": device, "rssi@1m": -59, "rssi": round(level, 2)}
    payload |= {"rxAdj": 0, "rssiVar": 7.42, "distance": 6.58, "var": 4.0, "int": 2028}
    return seconds, f"espresense/devices/{device}/{node}", json.dumps(payload)


def speed(scratch: Path) -> None:
    """Made-up logs, in which ten nodes each hear twenty devices once a second."""
    print("| Readings | Readings a second | Time, against `json.loads` of each line | Peak MB |")
    print("|--:|--:|--:|--:|")
    random, log = np.random.default_rng(0), scratch / "log"
    devices = [f"tag{number}" for number in range(20)]
    for count in (500_000, 2_000_000):
        with log.open("w") as file:
            for number, level in enumerate(random.uniform(-95, -50, count).tolist()):
                device, node = devices[number // 10 % 20], f"node{number % 10}"
                print(*report(START + number / 200, device, node, level), file=file)
        (seconds, peak), (parsing, _) = (
            map(float, subprocess.check_output([sys.executable, "-c", READ, log, *more]).split())
            for more in ([",".join(devices)], [])
        )
        print(f"| {count:,} | {count / seconds:,.0f} | {seconds / parsing:.1f} | {peak:.0f} |")


def accuracy(scratch: Path, task: Path, options: argparse.Namespace) -> None:
    site, walk = trained(task, scratch / task.name), as_receivers(read_table(task / "test.csv.gz"))
    steps = np.diff(walk.times, prepend=walk.times[0])
    walk.times = START + np.cumsum(np.minimum(steps, LONGEST_GAP))
    period = float(np.median(steps))
    print(f"| {task.name} | the merged table | {scored(site, walk, walk, period)} |")

    for jitter in options.jitter:
        reports = singly(walk, jitter * period)
        log, began, _ = through_broker(scratch, reports, options.speed)
        lines = (line.split(" ", 1) for line in log.read_text().splitlines(keepends=True))
        log.write_text(
            "".join(f"{START + (float(at) - began) * options.speed} {rest}" for at, rest in lines)
        )
        how = f"jitter {jitter * period:g} s, sent {options.speed:g} times as fast, from the log"
        print(f"| {task.name} | {how} | {scored(site, walk, read(log), period)} |", flush=True)

    if options.live:
        part, jitter = walk[walk.times < START + options.live], options.jitter[0] * period
        log, began, live = through_broker(scratch, singly(part, jitter), 1, listen=True)
        first = f"| {task.name}, first {len(part)} scans |"
        print(f"{first} the merged table | {scored(site, part, part, period)} |")
        for how, scans in (("live", ScanTable.from_scans(live)), ("from its log", read(log))):
            scans.times += START - began
            print(f"{first} jitter {jitter:g} s, {how} | {scored(site, part, scans, period)} |")


def as_receivers(scans: ScanTable) -> ScanTable:
    return replace(scans, channels=tuple(f"rx:{name}" for name in scans.channels))


def trained(task: Path, site: Path) -> Site:
    site.mkdir()
    shutil.copyfile(task / "site.yaml", site / "site.yaml")
    write_table(as_receivers(read_table(task / "train.csv.gz")), site / "survey.csv")
    gsmloc("import", site, site / "survey.csv")
    gsmloc("train", site)
    return Site.open(site)


def singly(walk: ScanTable, jitter: float) -> list[Report]:
    """A report for each level, late by up to `jitter` seconds."""
    rows, columns = np.nonzero(~np.isnan(walk.levels))
    times = walk.times[rows] - START + np.random.default_rng(0).uniform(0, jitter, len(rows))
    nodes = [walk.channels[column].removeprefix("rx:") for column in columns]
    levels = walk.levels[rows, columns].tolist()
    return sorted(map(report, times.tolist(), [DEVICE] * len(rows), nodes, levels))


def read(log: Path) -> ScanTable:
    with open_scanner(f"espresense:{log}?devices={DEVICE}") as scanner:
        return ScanTable.concat(scanner.blocks())


def scored(site: Site, walk: ScanTable, scans: ScanTable, period: float) -> str:
    """Each row of the walk gets the answer of the last scan that began before the row was over."""
    answers = np.array([each.zone or "" for each in site.engine().track(scans.with_zones(""))])
    latest = np.searchsorted(scans.times, walk.times + period - 1e-3) - 1
    right = (answers[latest] == walk.zones) & (latest >= 0)
    switches = np.count_nonzero(answers[1:] != answers[:-1])
    return f"{len(scans):,} | {100 * right[walk.zones != ''].mean():.1f} | {switches}"


def through_broker(
    scratch: Path, reports: list[Report], speed: float, *, listen: bool = False
) -> tuple[Path, float, list[Scan]]:
    """Publish each when it is due. Gives mosquitto_sub's log, the start, and the live scans."""
    log, client = scratch / "mqtt.log", Client(CallbackAPIVersion.VERSION2)
    with mosquitto(scratch) as port, log.open("w") as file, ThreadPoolExecutor(1) as listener:
        url = f"mqtt://127.0.0.1:{port}"
        record = ["mosquitto_sub", "-L", f"{url}/espresense/#", "-F", "%U %t %p"]
        client.connect("127.0.0.1", port, keepalive=65_535)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.publish("espresense/rooms/ready/status", "online", retain=True)
        scanner = open_scanner(f"espresense:{url}?devices={DEVICE}")
        with running(record, stdout=file), scanner if listen else nullcontext():
            wait_until(lambda: log.stat().st_size > 0)
            live = listener.submit(list, scanner if listen else [])
            began = time.time()
            for seconds, topic, payload in reports:
                time.sleep(max(0.0, began + seconds / speed - time.time()))
                client.publish(topic, payload)
            wait_until(lambda: log.read_text().count("\n") > len(reports))
        return log, began, live.result()


@contextmanager
def mosquitto(scratch: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = scratch / "mosquitto.conf"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n")

    def is_listening() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running(["mosquitto", "-c", str(settings)], stderr=subprocess.DEVNULL):
        wait_until(is_listening)
        yield port


@contextmanager
def running(command: list[str], **streams: object) -> Iterator[None]:
    with subprocess.Popen(command, **streams) as process:
        try:
            yield
        finally:
            process.terminate()


def wait_until(condition: Callable[[], bool], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("mosquitto did not start, or lost messages")
        time.sleep(0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", type=Path, help="task folders; none measures speed")
    parser.add_argument("--jitter", type=float, nargs="+", default=[0.3], help="in periods")
    parser.add_argument("--speed", type=float, default=20, help="how much faster to send")
    parser.add_argument("--live", type=float, default=120, help="seconds to send in real time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.tasks:
            speed(Path(scratch))
            return
        print("| Task | Input | Scans | Right, % | Switches |\n|---|---|--:|--:|--:|")
        for task in options.tasks:
            accuracy(Path(scratch), task, options)


if __name__ == "__main__":
    main()
