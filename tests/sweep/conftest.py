import time

import pytest


@pytest.fixture
def time_zone():
    """Sets this computer's time zone."""
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()
