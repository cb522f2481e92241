import pytest
from websockets.exceptions import InvalidStatus

from gsmloc_core import InputError
from gsmloc_server.http.access import Access
from gsmloc_server.store import Store
from server.harness import TOKEN, gsmloc, levels


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_other_pages_and_proxies_can_neither_read_nor_post(server, headers):
    scan = {"device": "intruder", "levels": levels("hall")}
    for reply in (
        server.get("/api/sites/home/devices", headers=headers),
        server.get("/api/v1/calibrate/home", headers=headers),
        server.post("/api/sites/home/scan", scan, headers=headers),
    ):
        assert reply.status_code == 403
        assert "access-control-allow-origin" not in reply.headers
    assert server.get("/api/sites/home/devices/intruder").status_code == 404


@pytest.mark.parametrize("path", ["/ws?family=home&device=all", "/api/sites/home/events"])
def test_only_our_own_page_may_open_a_websocket(server, path):
    with (
        pytest.raises(InvalidStatus, match="403"),
        server.socket(path, origin="http://other.example"),
    ):
        pass
    with server.socket(path, origin=server.origin) as socket:
        assert socket.ping().wait(60)


def test_a_link_to_the_map_may_be_followed(server):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document", "Host": "localhost:8003"}
    assert server.get("/", headers=link).status_code == 200


def test_a_token_is_needed_everywhere_and_is_never_logged(serve, original):
    served = serve(original, token=TOKEN)
    assert served.locate("ann", "hall") == "hall"
    assert served.get("").url == f"{served.url}/"
    assert served.get("/nowhere").status_code == 404
    assert served.post("/data", data=b"{").json()["success"] is False
    with served.socket("/ws?family=home&device=ann") as socket:
        assert socket.ping().wait(60)
    with pytest.raises(InvalidStatus), served.socket("/ws?family=nowhere"):
        pass

    served.url = served.origin
    bearer = {"Authorization": f"Bearer {TOKEN}", "Host": "pi.example"}
    assert served.get("/ping", headers=bearer).text == "pong"
    for path in ("/", "/ping", "/metrics", "/api/sites", "/t//ping", f"/t/{TOKEN}x/ping", "/t/é/"):
        assert served.get(path).status_code == 401
    with pytest.raises(InvalidStatus), served.socket("/ws?family=home&device=all"):
        pass
    served.stop()
    assert TOKEN not in served.log


@pytest.fixture
def tokens():
    with Store() as store:
        yield store.tokens


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.7"])
def test_any_address_but_loopback_needs_a_token(address, tokens):
    with pytest.raises(InputError, match="needs a token"):
        Access("", tokens).check_exposure(address)
    Access(TOKEN, tokens).check_exposure(address)
    tokens.add("wall", "read")
    Access("", tokens).check_exposure(address)


@pytest.mark.parametrize("token", ["secret", "a token with some spaces", "a/token/with/slashes"])
def test_a_weak_or_unusable_token_is_refused(token, tokens):
    with pytest.raises(InputError, match="16 to 256"):
        Access(token, tokens)


def test_a_port_in_use_is_one_line(server, original):
    result = gsmloc("serve", original, "--port", server.port)
    assert result.returncode
    assert "choose another --host or --port" in result.stderr
    assert len(result.stderr.splitlines()) == 1
