import pytest

from benchmarks.stations import SCENES, ms_a_frame


@pytest.mark.parametrize("station", SCENES)
def test_a_perfect_models_outputs_give_usable_records_through_the_channel(station):
    """`ms_a_frame` checks the records."""
    assert ms_a_frame(SCENES[station]()) > 0
