import os
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import PathDistribution, version

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from packaging.utils import canonicalize_name, parse_wheel_filename

from gsmloc_core import Site
from gsmloc_core.basics.names import canonical
from gsmloc_core.site.bundle import package_of


def rename(site, name):
    config = site / "site.yaml"
    text = re.sub("name: .*", lambda _: f"name: '{name}'", config.read_text("utf-8"), count=1)
    config.write_text(text, "utf-8")


def test_a_bundle_answers_exactly_as_its_folder(gsmloc, pack, site, walk, tmp_path):
    moved = pack(site).rename(tmp_path / "any name")
    from_bundle = gsmloc("track", moved, walk)
    assert from_bundle == gsmloc("track", site, walk)
    assert len(from_bundle.out.splitlines()) == 101


def test_the_same_site_gives_the_same_bytes(pack, site):
    first = pack(site)
    for path in site.rglob("*"):
        os.utime(path, (1e9, 1e9))
    (site / "notes.txt").write_text("private")
    for again in pack(site.rename(site.with_name("moved")), output="b"), pack(first, output="c"):
        assert (again.name, again.read_bytes()) == (first.name, first.read_bytes())


def test_surveys_stay_out_unless_asked_for(gsmloc, site, tmp_path):
    plain = gsmloc("pack", site, "--output", tmp_path / "plain")
    assert "left out: 2 surveys" in plain.err
    assert f"classifier svm from gsmloc {version('gsmloc')}" in plain.err
    (bundle,) = (tmp_path / "plain").iterdir()
    for private in (b"surveys/", b"simulated.csv", b"2026-", os.fsencode(tmp_path)):
        assert private not in bundle.read_bytes()
    whole = gsmloc("pack", site, "--output", tmp_path / "whole", "--surveys")
    assert "included: 2 surveys" in whole.err
    assert len(Site.open(whole.out.strip()).scans()) == len(Site.open(site).scans())


def test_the_wheel_has_no_code_and_no_dependencies(pack, site):
    path = pack(site)
    name, number, *_ = parse_wheel_filename(path.name)
    with zipfile.ZipFile(path) as archive:
        info = zipfile.Path(archive, f"gsmloc_site_flat-{number}.dist-info/")
        distribution = PathDistribution(info)
        assert (distribution.name, distribution.version) == (name, str(number))
        assert distribution.requires is None
        assert not [each for each in archive.namelist() if re.search(r"\.(pyc?|pth)$", each)]


def test_a_bundle_is_read_only(gsmloc, pack, site, walk):
    bundle = pack(site, "--surveys")
    assert "read-only" in gsmloc("train", bundle, check=False).error
    assert "read-only" in gsmloc("import", bundle, walk, check=False).error


def test_an_open_bundle_outlives_its_file(pack, site):
    opened = Site.open(path := pack(site))
    path.write_bytes(b"half copied")
    assert opened.model().zones == ("bedroom", "hall", "kitchen")


def test_a_stale_model_is_packed_with_a_warning(gsmloc, site, walk, tmp_path):
    gsmloc("import", site, walk)
    assert "older than its surveys" in gsmloc("pack", site, "--output", tmp_path / "out").err


@pytest.mark.parametrize(("model", "message"), [(None, "has no model"), (b"junk", "damaged")])
def test_a_site_without_a_usable_model_is_not_packed(gsmloc, site, tmp_path, model, message):
    (site / "model.zip").write_bytes(model) if model else (site / "model.zip").unlink()
    assert message in gsmloc("pack", site, "--output", tmp_path / "out", check=False).error
    assert not (tmp_path / "out").exists()


def test_the_output_is_a_folder(gsmloc, site, tmp_path):
    assert "takes a folder" in gsmloc("pack", site, "-o", tmp_path / "a.whl", check=False).error


NAMES = st.text("aAbé房1-_. /", min_size=1, max_size=4) | st.text(min_size=1, max_size=300)


@given(NAMES, NAMES)
@example(" ", "a")
def test_any_name_gives_a_valid_package_of_its_own(one, other):
    packages = [canonicalize_name(package_of(name), validate=True) for name in (one, other)]
    assert (packages[0] == packages[1]) == (canonical(one) == canonical(other))
    assert package_of(one).isidentifier()
    assert len(package_of(one)) < 64


def test_pip_installs_replaces_and_removes_sites(gsmloc, pack, site, walk, tmp_path):
    """In a new environment that borrows this one's gsmloc, with no index to ask."""
    venv.create(home := tmp_path / "venv")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    borrowed = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (home / paths["purelib"] / "borrowed.pth").write_text(borrowed)
    python = home / paths["scripts"] / "python"

    def run(*command):
        return subprocess.run(command, capture_output=True, encoding="utf-8", cwd=home)

    def pip(*arguments):
        done = run(sys.executable, "-m", "pip", "--isolated", "--python", home, *arguments)
        assert done.returncode == 0, done.stderr

    def track(name):
        return run(python, "-m", "gsmloc_core", "track", name, walk)

    odd = "Büro = [2] #é"
    rename(site, odd)
    first = pack(site)
    rename(site, "office")
    pip("install", "--no-index", first, pack(site))
    before = gsmloc("track", site, walk).out
    assert track(odd.upper()).stdout == track("office").stdout == before

    gsmloc("train", site, "--classifier", "lda")
    pip("install", "--no-index", pack(site))
    assert track("office").stdout == gsmloc("track", site, walk).out != before

    (home / paths["purelib"] / package_of(odd) / "site.yaml").write_text("name: edited")
    assert "site.yaml' fails its checksum" in track(odd).stderr

    pip("uninstall", "--yes", "gsmloc-site-office")
    assert "corridor1" in run(python, "-m", "gsmloc_core", "info", "office").stdout


def test_a_copy_of_a_bundle_has_the_surveys_that_were_packed(gsmloc, site, pack, tmp_path):
    result = gsmloc("init", tmp_path / "copy", "--like", pack(site, "--surveys"))
    copy = Site.open(tmp_path / "copy")
    assert "2 surveys" in result.err
    assert list(copy.scans()) == list(Site.open(site).scans())
    assert copy.staleness() is None
