import json
import shutil
from contextlib import ExitStack

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from gsmloc_server.http.app import routes
from gsmloc_server.store import Store
from launching import until
from server.harness import CHANNELS, TOKEN, Served, batch, gsmloc, levels, scans

S = "/api/sites/{site_name}"
ALL = {"send", "read", "survey", "admin"}
SENDERS, READERS = {"send", "survey", "admin"}, {"read", "survey", "admin"}
SURVEYORS, ADMINS = {"survey", "admin"}, {"admin"}

SCAN = {"device": "ann", "levels": levels("hall")}
READING = {"device": "ann", "channel": CHANNELS[0], "level": -70}
FIND3 = {"f": "home", "d": "ann", "s": {"gsm": levels("hall")}}
OLDER = {"group": "home", "username": "ann", "wifi-fingerprint": [{"mac": "a", "rssi": -70}]}
LABEL = {"location": "hall"}

# Written from docs/access.md, not from the routes: method, path, who may, and a body.
REQUESTS = [
    *(("GET", path, ALL, None) for path in ("/api/sites", "/ping", "/now", "/openapi.json")),
    *(("GET", path, READERS, None) for path in ("/", "/map.css", "/map.js", "/plan.js")),
    ("GET", "/health", READERS, None),
    ("GET", "/metrics", READERS, None),
    ("POST", f"{S}/scan", SENDERS, SCAN),
    ("POST", f"{S}/scans", SENDERS, {"scans": [SCAN]}),
    ("POST", "/api/scan", SENDERS, SCAN),
    ("POST", "/api/scans", SENDERS, {"scans": [SCAN]}),
    ("POST", f"{S}/readings", SENDERS, {"readings": [READING]}),
    ("POST", f"{S}/readings", SURVEYORS, {"readings": [READING | {"zone": "hall"}]}),
    ("POST", f"{S}/train", SURVEYORS, None),
    ("POST", f"{S}/train?force=true", ADMINS, None),
    ("POST", f"{S}/rollback", ADMINS, None),
    ("POST", f"{S}/surveys", SURVEYORS, batch(scans("hall", 1)) | {"zone": "hall"}),
    ("GET", S, READERS, None),
    *(
        ("GET", f"{S}/{end}", READERS, None)
        for end in ("devices", "occupancy", "history", "dwell", "models")
    ),
    ("GET", f"{S}/devices/{{device_name}}", READERS, None),
    ("GET", "/api/devices/{device_name}", READERS, None),
    ("DELETE", f"{S}/devices/{{device_name}}", ADMINS, None),
    ("SOCKET", f"{S}/events", READERS, None),
    *(("POST", path, SENDERS, FIND3) for path in ("/data", "/classify", "/passive")),
    *(("POST", path, SURVEYORS, FIND3 | {"l": "hall"}) for path in ("/data", "/classify")),
    ("POST", "/track", SENDERS, OLDER | LABEL),
    ("POST", "/learn", SURVEYORS, OLDER | LABEL),
    ("POST", "/api/v1/settings/passive", SURVEYORS, {"family": "home"}),
    ("GET", "/api/v1/calibrate/{site_name}", SURVEYORS, None),
    *(
        ("GET", f"{start}/{{site_name}}/{{device_name}}", READERS, None)
        for start in ("/api/v1/location", "/api/v1/location_basic", "/view/location")
    ),
    *(
        ("GET", f"/api/v1/{what}/{{site_name}}", READERS, None)
        for what in ("locations", "devices", "by_location")
    ),
    ("SOCKET", "/ws?family={site_name}", READERS, None),
]


def test_every_route_is_classified():
    served = {
        (method, route.path_format)
        for route in routes().routes
        for method in (route.methods - {"OPTIONS"} if route.scope_type == "http" else ["SOCKET"])
    }
    assert served == {(method, path.partition("?")[0]) for method, path, *_ in REQUESTS}


@pytest.fixture(scope="module")
def guarded(original, tmp_path_factory):
    """Two sites that cannot be changed, a token of each role, and an administrator of the shop."""
    folder = tmp_path_factory.mktemp("guarded")
    shop = shutil.copytree(original, folder / "shop")
    (shop / "site.yaml").write_text((shop / "site.yaml").read_text().replace("Home", "Shop"))
    gsmloc("pack", original, "--output", folder / "packed", check=True)
    url = f"sqlite:///{folder}/store.db"
    with Store(url) as store:
        tokens = {role: store.tokens.add(role, role) for role in ALL}
        tokens["shop"] = store.tokens.add("shop", "admin", ["SHOP"])
    (home,) = folder.rglob("*.whl")
    with Served(folder / "log", home, shop, "--store", url, token=TOKEN) as served:
        yield served, tokens | {"variable": TOKEN, "none": "", "wrong": "0" * 32}


def ask(served, token, method, path, body=None):
    """The status, and the reply's text."""
    path, headers = path.format(site_name="home", device_name="ann"), {}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    if method != "SOCKET":
        url = served.origin + path
        reply = served.http.request(method, url, json=body, headers=headers, allow_redirects=False)
        return reply.status_code, reply.text
    try:
        with served.socket(path, token="", additional_headers=headers):
            return 200, ""
    except InvalidStatus as error:
        return error.response.status_code, ""


@pytest.mark.parametrize(("method", "path", "allowed", "body"), REQUESTS)
def test_each_route_admits_its_roles_and_no_other(guarded, method, path, allowed, body):
    served, tokens = guarded
    for name in (*ALL, "variable", "none", "wrong"):
        served.locate("ann", "hall")
        status, text = ask(served, tokens[name], method, path, body)
        if name in allowed or name == "variable":
            assert status < 400 or (status == 409 and "read-only" in text), (name, text)
        else:
            assert status == (403 if name in ALL or method == "SOCKET" else 401), (name, text)


@pytest.mark.parametrize(("method", "path", "allowed", "body"), REQUESTS)
def test_a_token_for_one_site_learns_nothing_of_another(guarded, method, path, allowed, body):
    served, tokens = guarded
    served.locate("ann", "hall")
    status, text = ask(served, tokens["shop"], method, path, body)
    if "home" in path.format(site_name="home", device_name="") + json.dumps(body):
        assert status == 403 or path.startswith("/view"), text
    assert "Home" not in text


def test_a_sender_is_not_told_what_other_receivers_heard(guarded):
    served, tokens = guarded
    for role, told in (("send", False), ("survey", True)):
        readings = [READING | {"device": role, "time": 1.7e9 + 5 * n} for n in range(20)]
        _, text = ask(served, tokens[role], "POST", f"{S}/readings", {"readings": readings})
        assert bool(json.loads(text)["estimates"]) == told


def test_the_thin_client_needs_only_to_send_and_finds_its_tokens_site(guarded, tmp_path):
    served, _ = guarded
    store = served.process.args[served.process.args.index("--store") + 1]
    added = gsmloc("token", "add", "till", "--role", "send", "--site", "shop", "--store", store)
    token = added.stdout.strip()
    until(lambda: ask(served, token, "GET", "/ping")[0] == 200)
    row = levels("kitchen")
    (tmp_path / "scan.csv").write_text(f"{','.join(row)}\n{','.join(map(str, row.values()))}\n")
    sent = gsmloc("scan", tmp_path / "scan.csv", "--send", f"{served.origin}/t/{token}?device=till")
    assert sent.returncode == 0, sent.stderr
    assert served.get("/api/sites/shop/devices/till").json()["zone"] == "kitchen"


def closed(socket):
    with pytest.raises(ConnectionClosed) as caught:
        for _ in iter(lambda: socket.recv(60), None):
            pass
    return caught.value.rcvd.code == 1008


def test_tokens_take_effect_in_a_running_server(serve, original, tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    served, paths = serve(original, "--store", url), ("/api/sites/home/events", "/ws?family=home")
    with Store(url) as store, ExitStack() as stack:
        tokenless = stack.enter_context(served.socket(paths[0]))
        wall, desk = (store.tokens.add(name, "read") for name in ("wall", "desk"))
        assert closed(tokenless)
        assert served.get("/ping").status_code == 401
        until(lambda: ask(served, desk, "GET", "/ping")[0] == 200)

        walls = [stack.enter_context(served.socket(path, token=wall)) for path in paths]
        desks = stack.enter_context(served.socket(paths[1], token=desk))
        store.tokens.revoke("wall")
        assert all(map(closed, walls))
        assert ask(served, wall, "GET", "/ping")[0] == 401
        assert desks.ping().wait(60)

        store.tokens.revoke("desk")
        assert closed(desks)
    assert served.get("/ping").status_code == 401
    assert wall not in served.log
