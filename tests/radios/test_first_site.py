"""The Wi-Fi steps of docs/first-site.md, in a simulated flat."""

import re
import shlex
from pathlib import Path

import numpy as np

PAGE = Path(__file__).parents[2] / "docs/first-site.md"
ROOMS = {
    "kitchen": [-42, -63, -80, -88, -75],
    "study": [-58, -47, -70, -93, -85],
    "bedroom": [-72, -60, -55, -79, -92],
}
SCANS = 20


def test_the_steps_lead_to_a_tracked_room(network_manager, gsmloc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for line in re.findall(r"(?m)^    gsmloc (.*)", PAGE.read_text(encoding="utf-8")):
        words = shlex.split(line)
        if "wifi:" in words:
            room = words[-1] if "--zone" in words else "study"
            walk = random.normal(ROOMS[room], 3, (SCANS, 5)).round().tolist()
            heard = [
                {f"02:00:00:00:00:0{n}": level for n, level in enumerate(scan) if level > -90}
                for scan in walk
            ]
            network_manager.hears(*heard)
            words[words.index("wifi:")] = "wifi:?pause=0"
            words += [] if "--count" in words else ["--count", SCANS]
        result = gsmloc(*words)
    assert result.out.count(",study,") >= SCANS - 2
