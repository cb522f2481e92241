"""Every built-in keeps the contract that strangers' plugins are held to."""

import pytest

from gsmloc_core import Registry, testing, write_table

CONTRACTS = {
    "transform": testing.TransformContract,
    "classifier": testing.ClassifierContract,
    "tracker": testing.TrackerContract,
    "adapter": testing.AdapterContract,
}
BUILT_IN = [
    (kind, entry.name)
    for registry in [Registry()]
    for kind in CONTRACTS
    for entry in registry.entries(kind)
    if registry.distributions[entry.plugin].name == "gsmloc"
]


def test_every_kind_has_a_built_in():
    assert {kind for kind, _ in BUILT_IN} == set(CONTRACTS)


@pytest.mark.parametrize(
    ("kind", "name", "rule"),
    [(kind, name, rule) for kind, name in BUILT_IN for rule in CONTRACTS[kind].rules()],
)
def test_built_in(kind, name, rule):
    contract = CONTRACTS[kind]()
    contract.name = name
    getattr(contract, rule)()


class TestSimulator(testing.ScannerContract):
    name = "sim:office"


class TestReplay(testing.ScannerContract):
    @pytest.fixture(autouse=True)
    def source(self, tmp_path):
        write_table(testing.toy_walk(), tmp_path / "walk.csv")
        self.name = f"replay:{tmp_path / 'walk.csv'}"
