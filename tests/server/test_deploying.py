"""What docs/deploying.md shows. The containers' commands run here without a container."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
import yaml

from launching import until
from server.harness import GSMLOC, TOKEN, ZONES, free_port, levels

ROOT = Path(__file__).parents[2]
SITE = "/api/sites/home"


@contextmanager
def listening(port, command, **options):
    def is_up():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    process = subprocess.Popen(command, **options)
    try:
        until(is_up)
        yield
    finally:
        process.terminate()
        process.wait(30)


def program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return found or pytest.skip(f"{name} is not installed")


def test_two_servers_behind_nginx_each_show_the_whole_site(serve, original, postgres_url, tmp_path):
    nginx, port = program("nginx"), free_port()
    servers = [serve(original, "--store", postgres_url, token=TOKEN) for _ in range(2)]
    page = (ROOT / "docs/deploying.md").read_text(encoding="utf-8")
    proxy, *_, hashing = re.findall(r"(?s)```nginx\n(.*?)```", page)
    proxy = re.sub(r"(?s)upstream .*?}|ssl_[^;]*;", "", proxy).replace(
        "443 ssl", f"127.0.0.1:{port}"
    )
    addresses = (f"server 127.0.0.1:{each.port};" for each in servers)
    hashing = re.sub(r"server [^;]*;", lambda _: next(addresses), hashing)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    alone = "daemon off; master_process off; pid pid; events {}"
    (tmp_path / "conf").write_text(f"{alone} http {{ access_log off; {folders}{hashing}{proxy} }}")

    url, http = f"http://127.0.0.1:{port}/t/{TOKEN}{SITE}", servers[0].http
    with listening(port, [nginx, "-p", tmp_path, "-c", "conf", "-e", "stderr"]):
        for number in [*range(30)] * 2:
            scan = {"device": f"trolley {number}", "levels": levels(ZONES[number % 3])}
            http.post(
                f"{url}/scan", json=scan, params={"device": scan["device"]}
            ).raise_for_status()
        shares = [each.metric("gsmloc_scans_total") for each in servers]
        assert (sum(shares), all(share and share % 2 == 0 for share in shares)) == (60, True)
        whole = {"zones": dict.fromkeys(ZONES, 10), "unknown": 0, "away": 0}
        until(lambda: all(each.get(f"{SITE}/occupancy").json() == whole for each in servers))
        assert servers[0].zones() == servers[1].zones()

        servers[1].kill()
        assert http.get(f"{url}/occupancy").json() == whole
        for number in range(30):
            scan = {"device": f"trolley {number}", "levels": levels(ZONES[number % 3])}
            http.post(
                f"{url}/scan", json=scan, params={"device": scan["device"]}
            ).raise_for_status()
        assert http.get(f"{url}/occupancy").json() == whole


def instruction(name):
    dockerfile = (ROOT / "Dockerfile").read_text(encoding="utf-8")
    return json.loads(re.search(rf"(?m)^{name} (.*)", dockerfile)[1])


def test_the_image_installs_extras_that_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert {*re.search(r"/source\[(.*)]", (ROOT / "Dockerfile").read_text())[1].split(",")} <= {
        *extras
    }


def test_the_commands_of_the_containers_work_together(postgres_url):
    settings = {"GSMLOC_TOKEN": TOKEN, "POSTGRES_PASSWORD": "first", "MQTT_PASSWORD": "second"}
    port, broker_port, mosquitto = free_port(), free_port(), Path(program("mosquitto"))
    text = (ROOT / "compose.yaml").read_text(encoding="utf-8").replace("$$", "$")
    text = re.sub(r"\${(\w+)(?::.(.*?))?}", lambda m: settings.get(m[1], m[2]), text)
    text = text.replace("listener 1883", f"listener {broker_port} 127.0.0.1")
    text = text.replace("@mosquitto", f"@127.0.0.1:{broker_port}").replace("0.0.0.0", "127.0.0.1")
    services = yaml.safe_load(text)["services"]
    broker, server, database = services["mosquitto"], services["gsmloc"], services["postgres"]

    store = urlsplit(server["environment"]["GSMLOC_STORE"])
    assert services[store.hostname] is database
    assert [store.username, store.password] == list(database["environment"].values())
    assert instruction("ENTRYPOINT") == ["gsmloc"]
    command = [*GSMLOC, *shlex.split(server["command"]), "--port", str(port)]
    environment = os.environ | server["environment"] | {"GSMLOC_STORE": postgres_url}
    path = {"PATH": f"{mosquitto.parent}{os.pathsep}{os.environ['PATH']}"}
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)
        with (
            listening(
                broker_port,
                broker["command"],
                env=broker["environment"] | path,
                cwd=data,
                user=user,
            ),
            listening(port, command, env=environment, cwd=ROOT / "sites"),
            requests.Session() as http,
        ):
            http.trust_env = False
            check = [word.replace("8003", str(port)) for word in instruction("HEALTHCHECK CMD")]
            subprocess.run([GSMLOC[0], *check[1:]], check=True, timeout=60)
            assert http.get(f"http://127.0.0.1:{port}/t/{TOKEN}/health").json()["status"] == "ok"
            ask = [
                "mosquitto_sub",
                "-h",
                "127.0.0.1",
                "-p",
                str(broker_port),
                "-C",
                "1",
                "-W",
                "60",
            ]
            ask += ["-t", "gsmloc/office/status"]
            heard = subprocess.run([*ask, "-u", "gsmloc", "-P", "second"], capture_output=True)
            assert heard.stdout == b"online\n"
            assert subprocess.run(ask, capture_output=True).returncode
