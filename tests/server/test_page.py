"""The map in real Chromium."""

import os
import shutil

import pytest
from selenium import webdriver

from gsmloc_server.store import Store
from launching import until
from server.harness import CHANNELS, MARKUP, START, TOKEN, ZONES, batch, scans

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
    return browser.execute_script(script, selector)


def zone_under_the_marker(browser):
    return browser.execute_script("""
        const box = document.querySelector(".marker .dot")?.getBoundingClientRect();
        const below = box ? document.elementsFromPoint(box.x + box.width / 2, box.y) : [];
        return below.find(node => node.tagName === "polygon")?.textContent;
    """)


def test_the_map_follows_a_device_on_a_phone(browser, serve, original):
    served = serve(original, token=TOKEN)
    screen = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get(served.url)
    until(lambda: sorted(texts(browser, "polygon")) == sorted(ZONES))

    device = "<b>" + "long name " * 9 + "</b>"
    for number, zone in enumerate(["hall", MARKUP]):
        served.post("/api/sites/home/scans", batch(scans(zone, 20, device, START + 20 * number)))
        until(lambda zone=zone: zone_under_the_marker(browser) == zone)
    assert texts(browser, "#devices .name, #devices .where") == [device, MARKUP]
    assert texts(browser, "#moves .where") == [MARKUP, "hall"]
    assert texts(browser, ".sureness")[0].endswith("% sure")
    assert texts(browser, "img, b") == []

    shifted = scans(MARKUP, 300, device, START + 40)
    shifted.levels[:, 0] = -20
    served.post("/api/sites/home/scans", batch(shifted))
    assert CHANNELS[0] in until(lambda: texts(browser, "#warnings li"))[0]
    assert browser.execute_script("return document.documentElement.scrollWidth") == 360
    fetched = browser.execute_script("return performance.getEntriesByType('resource')")
    assert {entry["name"].startswith(served.url) for entry in fetched} == {True}
    assert browser.get_log("browser") == []

    browser.get(f"{served.url}/view/location/home/{device}")
    until(lambda: texts(browser, "#moves-title") == [f"Recent moves of {device}"])

    served.kill()
    until(lambda: texts(browser, "#link") == ["Reconnecting"])
    serve(original, port=served.port, token=TOKEN).locate("bob", "kitchen")
    until(lambda: texts(browser, "#devices .name") == ["bob"])


def test_outlines_are_drawn_by_floor_and_another_page_is_shut_out(browser, serve, server):
    browser.get(serve("office", "station").url + "/#site=station")
    until(lambda: texts(browser, ".floor h2") == ["Floor 0", "Floor -1", "Floor -2"])
    assert len(texts(browser, "polygon")) == 8

    # A page without the map's own content policy, and so free to try.
    browser.get(browser.current_url.replace("#site=station", "ping"))
    outcomes = browser.execute_async_script(
        """
        const [url, done] = arguments;
        const body = JSON.stringify({device: "other page", levels: {a: -70}});
        const socket = new WebSocket(`${url.replace("http", "ws")}/api/sites/home/events`);
        Promise.allSettled([
            fetch(`${url}/api/sites/home/devices`),
            fetch(`${url}/api/sites/home/scan`, {method: "POST", mode: "no-cors", body}),
            new Promise((yes, no) => { socket.onopen = yes; socket.onerror = no; }),
        ]).then(all => done(all.map(each => each.status)));
        """,
        server.url,
    )
    assert outcomes == ["rejected"] * 3
    assert server.get("/api/sites/home/devices/other page").status_code == 404


def test_a_reader_of_one_site_sees_it_until_the_token_is_revoked(
    browser, serve, original, tmp_path
):
    with Store(url := f"sqlite:///{tmp_path}/store.db") as store:
        token = store.tokens.add("wall", "read", ["home"])
        served = serve("office", original, "--store", url, token=TOKEN)
        served.locate("ann", "hall")
        browser.get(f"{served.origin}/t/{token}/")
        until(lambda: zone_under_the_marker(browser) == "hall")
        assert texts(browser, "#site option") == ["Home"]
        store.tokens.revoke("wall")
    until(lambda: texts(browser, "#link") == ["Token refused"])
