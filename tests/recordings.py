"""What the tests of output files share."""

from pathlib import Path

from gsmloc_core.tables.write import TableWriter
from rooms import walk

FORMATS = ["csv", "tsv", "csv.gz", "parquet"]
WALK = walk()


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def record(name, scans, **options):
    with TableWriter(name, live=True, **options) as writer:
        for scan in scans:
            writer.write(scan.as_table())
