import pytest

import testbed
from testbed.core.array_config import Array

CARRIER_HZ = 28e9


def test_a_ring_codebook_knows_its_beams_and_cannot_be_changed():
    codebook = testbed.Codebook.of(Array(elements=8, codebook="cascaded"), CARRIER_HZ)
    assert codebook.azimuth_deg.tolist() == [22.5 * beam for beam in range(16)]
    assert codebook.neighbours[0] == [1, 15]
    assert [codebook.nearest(angle, 10) for angle in (-5, 50, -25)] == [0, 2, 15]
    codebook.neighbours[0].clear()
    assert codebook.neighbours[0] == [1, 15]
    for values in (codebook.weights, codebook.azimuth_deg, codebook.elevation_deg):
        with pytest.raises(ValueError, match="WRITEABLE"):
            values.setflags(write=True)
