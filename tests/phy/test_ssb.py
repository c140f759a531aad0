import csv

import numpy as np
import py3gpp
import pytest

from testbed.phy import ssb


def test_sequences_equal_py3gpps_for_every_cell():
    for cell_id in range(1008):
        assert np.array_equal(ssb.pss(cell_id % 3), py3gpp.nrPSS(cell_id))
        assert np.array_equal(ssb.sss(cell_id), py3gpp.nrSSS(cell_id))


def test_sequences_equal_those_of_another_receiver(data):
    rows = list(csv.reader((data / "captures/pss_sss.csv").read_text().splitlines()))[1:]
    assert len(rows) == 8
    for kind, n_id_1, n_id_2, *values in rows:
        ours = ssb.pss(int(n_id_2)) if kind == "pss" else ssb.sss(3 * int(n_id_1) + int(n_id_2))
        assert ours.tolist() == [float(value) for value in values]


def test_the_prefix_at_120_khz_is_the_standards():
    assert ssb.CP / ssb.sample_rate_hz(120e3) == pytest.approx(144 * 64 / 8 / (480e3 * 4096))


@pytest.mark.parametrize("scs_khz", [15, 30])  # py3gpp takes 120 kHz for numerology 7
def test_burst_is_py3gpps_ofdm_waveform(scs_khz):
    grid = np.zeros((240, 4), complex)
    grid[56:183, 1], grid[56:183, 3] = py3gpp.nrPSS(422), py3gpp.nrSSS(422)
    rate_hz = ssb.sample_rate_hz(scs_khz * 1e3)
    theirs, _ = py3gpp.nrOFDMModulate(
        grid=grid, scs=scs_khz, initialNSlot=0, SampleRate=rate_hz, Nfft=ssb.FFT_SIZE
    )
    ours = ssb.burst(422)[: 3 * ssb.SYMBOL]
    theirs = theirs[-len(ours) :]  # after symbol 0, which has the long prefix
    np.testing.assert_allclose(
        ours / np.linalg.norm(ours), theirs / np.linalg.norm(theirs), atol=1e-6
    )


def test_no_cells_burst_reaches_full_scale():
    assert max(np.abs(ssb.burst(cell).view(np.float32)).max() for cell in range(1008)) < 1
