"""The store's queries over many visits, and what its writer costs. All visits are made up.

    python benchmarks/store.py [--visits 10000000] [--sites 12]

It uses a temporary SQLite file, and starts a temporary PostgreSQL. See docs/history.md.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from gsmloc_server.store import Presence, Store, Visit
from gsmloc_server.store.database import Database

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from postgres import running_postgres

DEVICES = 1_000
DAY = 86_400
DAYS = 30
PERIOD = 0.3

# In the order of time, as a server writes them.
FILL = """
WITH RECURSIVE turns(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM turns WHERE n + 1 < {turns})
INSERT INTO gsmloc_visits (site, start, device, "end", zone)
SELECT site, {first} + CAST(n AS BIGINT) * {length} + id * 1000, id,
       {first} + CAST(n + 1 AS BIGINT) * {length} + id * 1000, 'room' || ((n * 7 + id) & 15)
FROM turns CROSS JOIN gsmloc_devices
"""


def queries(url: str, options: argparse.Namespace) -> None:
    first = round(time.time()) - DAYS * DAY
    with Store(url, keep=2 * DAYS) as store:
        sites = [store.site(f"site{number}", Path()) for number in range(options.sites)]
        for number in range(DEVICES):
            sites[number % len(sites)].save_presence(Presence(f"d{number}", None, time.time(), {}))
        store.flush()
        turns = options.visits // DEVICES
        fill = FILL.format(turns=turns, first=first * 10**6, length=DAYS * DAY * 10**6 // turns)
        database = Database(url)
        with database.writing() as (connection, _):
            connection.exec_driver_sql(fill)
            if not database.file:
                connection.exec_driver_sql("ANALYZE")  # as autovacuum would have by now
        database.close()

        past = sites[0].history
        asks: dict[str, Callable[[int], object]] = {
            "a device's day": lambda day: len(past.visits("d0", day, day + DAY)),
            "a device at a time": lambda day: past.at("d0", day + 99).zone,
            "the latest 100 visits": lambda day: len(past.visits(count=100)),
            "a site's dwell for a day": lambda day: sum(past.dwell(None, day, day + DAY).values()),
            "a day's occupancy by minute": lambda day: len(past.occupancy(day, day + DAY, 60)),
        }
        for title, ask in asks.items():
            seconds = []
            for day in range(first + DAY, first + DAYS * DAY, 4 * DAY):
                start = time.perf_counter()
                answer = ask(day)
                seconds.append(time.perf_counter() - start)
            print(
                f"  {title}: {1e3 * median(seconds):,.1f} ms, "
                f"at worst {1e3 * max(seconds):,.1f} (the last answer: {answer})"
            )
        for title, change in {
            "forgetting a device": lambda: sites[0].forget("d0"),
            "renaming a zone": lambda: sites[0].rename_zone("room1", "hall"),
        }.items():
            start = time.perf_counter()
            change().result()
            print(f"  {title}: {1e3 * (time.perf_counter() - start):,.0f} ms")
    writer(url, options)


def writer(url: str, options: argparse.Namespace) -> None:
    """Every device scans each 0.3 s, and changes zone every 30 s."""
    with Store(url, keep=2 * DAYS) as store:
        sites = [store.site(f"site{number}", Path()) for number in range(options.sites)]
        store.flush()
        began, cpu = time.time(), time.process_time()
        for turn in range(50):
            now = began + turn * PERIOD
            time.sleep(max(0, now - time.time()))
            for number in range(DEVICES):
                stay = (turn + number) // 100
                entered = began + max(0, 100 * stay - number) * PERIOD
                device, zone, site = f"d{number}", f"room{stay}", sites[number % len(sites)]
                site.record([Visit(device, zone, entered, now)])
                site.save_presence(Presence(device, zone, now, {"time": now, "confidence": 0.9}))
        share = (time.process_time() - cpu) / (time.time() - began)
        start = time.perf_counter()
        store.flush()
        wait = time.perf_counter() - start
    print(f"  writing for {DEVICES:,} devices: {share:.1%} of a core; a flush {1e3 * wait:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, default=10_000_000)
    parser.add_argument("--sites", type=int, default=12)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print("SQLite")
        queries(f"sqlite:///{folder}/store.db", options)
        print(f"  {Path(folder, 'store.db').stat().st_size / options.visits:.0f} bytes a visit")
    with running_postgres() as server:
        print("PostgreSQL")
        queries(server.new_database(), options)


if __name__ == "__main__":
    main()
