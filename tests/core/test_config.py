import pytest

from gsmloc_core import GsmlocError, Recipe, Stage
from gsmloc_core.data.zones import Zone
from gsmloc_core.site.config import parse_config


def parse(text, encoding="utf-8"):
    return parse_config(text.encode(encoding), "site.yaml")


def test_zone_names_are_text_and_match_in_any_case():
    graph = parse("name: lab\nedges:\n- [1, 01]\n- [no, Hall]\n- ['hall ', 1.0]\n").graph
    assert graph.names == ("1", "01", "no", "Hall", "1.0")
    assert graph.edges[-1] == ("Hall", "1.0")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_field_as_windows_saves_it(encoding):
    text = """\
Name: Küche
zones:
  hall: {title: Hall, Floor: -1, stay: '2,5', outline: [[0, 0], [1, 0], [1, 1.5]]}
  attic:
ignore: WIFI:*
preset:
  transforms: ['pca?components=3']
  classifier: {name: svm, c: 0.1}
  tracker: none
"""
    config = parse(text.replace("\n", "\r\n"), encoding)
    assert (config.name, config.ignore) == ("Küche", ("wifi:*",))
    hall = Zone("hall", "Hall", -1, ((0, 0), (1, 0), (1, 1.5)), 2.5)
    assert config.graph.zones == (hall, Zone("attic"))
    assert config.preset == Recipe(Stage("svm", {"c": "0.1"}), (Stage("pca", {"components": "3"}),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "site.yaml is empty"),
        ("edges: []", "name is missing"),
        ("name: a\nedges:\n  - [a, b]\n  - [c]", r"line 4: edges\[1\]: .* one zone only"),
        ("name: a\nedges:\n  - [a, A]", "line 3: .* one zone only"),
        ("name: a\nedges:\n  - [a, b, c]", "names 3 zones"),
        ("name: a\negdes: []", "line 2: egdes: unknown field; did you mean 'edges'"),
        ("name: a\nname: b", "line 2: 'name' is given twice"),
        ("name: a\nzones:\n  x: {floor: top}", r"line 3: zones\.x\.floor: 'top' is not a whole"),
        ("name: a\nzones:\n  x: {stay: nan}", "'nan' is not a number"),
        ("name: a\nzones:\n  x: {outline: [[0, 0]]}", "three corners"),
        ("name: a\nedges:\n\t- [a, b]", "line 3: .*indent with spaces"),
        ("name: a\npreset: {tracker: hmm}", "needs a classifier"),
        ("name: a\nformat: 2\nnovelty: 1", "upgrade gsmloc"),
        ("name: " + "[" * 5000, "site.yaml"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_names_the_line_and_the_field(text, message):
    with pytest.raises(GsmlocError, match=message):
        parse(text)


def test_a_zone_without_edges_may_follow_any_other():
    graph = parse("name: a\nedges: [[a, b], [b, c]]").graph.starting_with(["d"])
    assert graph.adjacency().tolist() == [[0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 1], [1, 0, 1, 0]]
