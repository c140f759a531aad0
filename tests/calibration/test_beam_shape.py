import numpy as np
import pytest
from scipy.special import j0

from testbed.calibration.beam_shape import shape_of


def test_the_figures_of_a_bessel_beam():
    azimuth_deg = np.arange(0, 360, 5.0)
    level_db = 20 * np.log10(np.abs(j0(16 * np.sin(np.radians(azimuth_deg - 3) / 2))))
    shape = shape_of(azimuth_deg, level_db, aim_deg=359)
    assert shape["pointing_error_deg"] == pytest.approx(4, abs=0.2)
    assert shape["beamwidth_deg"] == pytest.approx(4 * np.degrees(np.arcsin(1.1264 / 16)), abs=0.3)
    assert shape["side_lobe_db"] == pytest.approx(-7.9, abs=0.2)
