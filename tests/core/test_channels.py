import pytest

from gsmloc_core import InputError
from gsmloc_core.basics.channels import (
    BANDS,
    FULL_BAND,
    channel_at,
    frequency_of,
    gsm_channel,
    lte_channel,
    nr_channel,
    umts_channel,
)


def test_the_full_band_has_the_papers_548_channels():
    assert len(set(FULL_BAND)) == 548
    sizes = {name: len(band.arfcns) for name, band in BANDS.items()}
    assert sizes == {"gsm900": 174, "dcs1800": 374, "gsm850": 124, "pcs1900": 299}


@pytest.mark.parametrize(
    ("channel", "mhz"),
    [
        ("gsm900:0", 935.0),
        ("gsm900:124", 959.8),
        ("gsm900:975", 925.2),
        ("gsm900:1023", 934.8),
        ("dcs1800:512", 1805.2),
        ("dcs1800:885", 1879.8),
        ("gsm850:128", 869.2),
        ("gsm850:251", 893.8),
        ("pcs1900:512", 1930.2),
        ("PCS1900:810", 1989.8),
        ("rf:98500", 98.5),
    ],
)
def test_band_edges(channel, mhz):
    assert frequency_of(channel) == round(mhz * 1e6)


@pytest.mark.parametrize("offset", [-99_000, 0, 99_000])
def test_every_channel_comes_back_from_its_frequency(offset):
    for band in BANDS.values():
        assert tuple(channel_at(frequency_of(c) + offset) for c in band.channels) == band.channels


def test_numbers_and_names_outside_the_plans():
    assert (gsm_channel(600), gsm_channel(600, pcs=True)) == ("dcs1800:600", "pcs1900:600")
    assert gsm_channel(300) is channel_at(1e9) is frequency_of("wifi:aa") is None
    with pytest.raises(InputError, match="0-124 and 975-1023"):
        BANDS["gsm900"].frequency(200)


@pytest.mark.parametrize(
    ("name", "prefix", "last_carrier", "last_cell"),
    [
        (umts_channel, "umts", 16383, 511),
        (lte_channel, "lte", 262143, 503),
        (nr_channel, "nr", 3279165, 1007),
    ],
)
def test_cells_are_named_by_carrier_and_identity(name, prefix, last_carrier, last_cell):
    assert name(0, 0) == f"{prefix}:0:0"
    assert name(last_carrier, last_cell) == f"{prefix}:{last_carrier}:{last_cell}"
    for outside in [(last_carrier + 1, 0), (0, last_cell + 1), (-1, 0), (0, -1)]:
        assert name(*outside) is None
