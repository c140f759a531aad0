import json

import numpy as np
import pytest
from scipy.signal import resample

import testbed
from testbed.runs.recording import open_recording
from tests.signals import one_block, tone

RECORDINGS = [
    ("amarisoft_pci57.sigmf-meta", {"scs_khz": 30}, 57, 100_527),
    ("amarisoft_pci178.sigmf-data", {}, 178, 245_889),
    ("srsran_n78.sigmf-meta", {"scs_khz": 30, "offset_hz": 9.84e6}, 500, 357_910),
    ("srsran_n3.cf32", {"scs_khz": 15, "offset_hz": -450e3, "rate_hz": 15.36e6}, 500, 2272),
]


def write_sigmf(folder, samples=b"\0" * 8000, **described):
    fields = {"datatype": "cf32_le", "sample_rate": 7.68e6, "version": "1.0.0"} | described
    described = {f"core:{key}": value for key, value in fields.items() if value is not None}
    meta = {"global": described, "captures": [], "annotations": []}
    (folder / "x.sigmf-meta").write_text(json.dumps(meta))
    (folder / "x.sigmf-data").write_bytes(samples)
    return folder / "x.sigmf-meta"


@pytest.mark.parametrize("shift_hz", [0, 110e3, -110e3])
@pytest.mark.parametrize(("name", "options", "pci", "start"), RECORDINGS)
def test_real_recordings(data, tmp_path, name, options, pci, start, shift_hz):
    file = data / "captures" / name
    if shift_hz:
        recording = open_recording(file, options.get("rate_hz"))
        turned = tone(recording.count, shift_hz / recording.rate_hz * 256)
        file, options = tmp_path / "shifted.cf32", options | {"rate_hz": recording.rate_hz}
        (recording.read(0, recording.count) * turned).tofile(file)
    (cell,) = testbed.detect(file, **options)["cells"]
    assert cell["pci"] == pci
    assert cell["pss_start"] == pytest.approx(start, abs=2)
    assert cell["cfo_hz"] == pytest.approx(shift_hz, abs=2e3)


def test_the_empty_recording_holds_nothing(data):
    assert testbed.detect(data / "captures/amarisoft_no_signal.sigmf-meta")["cells"] == []


@pytest.mark.parametrize("scs_khz", [15, 30, 120])
@pytest.mark.parametrize("oversampling", [0.75, 1, 2.604])
def test_cells_come_strongest_first_at_any_rate(rng, tmp_path, scs_khz, oversampling):
    count = 125_000
    samples = one_block(rng, count, 1007, 100_000, 12, 0.4) + one_block(
        rng, count, 6, 63_400, 23, -1.2
    )
    resampled = resample(samples, round(count * oversampling)).astype(np.complex64)
    file = write_sigmf(tmp_path, resampled.tobytes(), sample_rate=256e3 * scs_khz * oversampling)
    first, second = testbed.detect(file)["cells"]
    assert (first["pci"], first["scs_khz"], second["pci"]) == (6, scs_khz, 1007)
    assert first["pss_start"] == pytest.approx(63_400 * oversampling, abs=1)
    assert first["cfo_hz"] == pytest.approx(-1.2e3 * scs_khz, abs=20 * scs_khz)
    assert first["snr_db"] == pytest.approx(20, abs=1.3)  # against both blocks' noise


def test_an_inverted_spectrum_is_found_and_named(rng, tmp_path):
    samples = one_block(rng, 20_000, 77, 5000, 15, cfo=1.3).conj()
    (cell,) = testbed.detect(write_sigmf(tmp_path, samples.tobytes()))["cells"]
    assert (cell["pci"], cell["pss_start"], cell["inverted"]) == (77, 5000, True)
    assert cell["cfo_hz"] == pytest.approx(-39e3, abs=500)


def test_power_is_the_same_from_integers_and_from_floats(rng, tmp_path):
    samples = one_block(rng, 20_000, 77, 5000, 30) * np.float32(10**-1.5 / 4)
    counts = np.rint(samples.view(np.float32) * 2**15).astype("<i2")
    for data, datatype in ((samples, "cf32_le"), (counts, "ci16_le")):
        (cell,) = testbed.detect(write_sigmf(tmp_path, data.tobytes(), datatype=datatype))["cells"]
        assert cell["power_dbfs"] == pytest.approx(20 * np.log10(0.25 / 4), abs=0.1)


@pytest.mark.parametrize(
    ("described", "options", "words"),
    [
        ({"sample_rate": None}, {}, "--rate-hz is missing"),
        ({"sample_rate": "fast"}, {}, "core:sample_rate is 'fast'"),
        ({"sample_rate": 15.36}, {}, "the sample rate is 15.36; .* in hertz"),
        ({}, {"rate_hz": 1e6}, "core:sample_rate is 7680000.0; leave out --rate-hz"),
        ({"datatype": "rf32_le"}, {}, "core:datatype is 'rf32_le'"),
        ({"datatype": None}, {}, "core:datatype is missing"),
        ({"num_channels": 2}, {}, "core:num_channels is 2"),
        ({"samples": b""}, {}, "its size is 0 bytes"),
        ({"samples": b"\0" * 8003}, {}, "its size is 8003 bytes"),
        ({"samples": b"\0" * 80 + b"\xff" * 8}, {}, r"sample 10 is \(nan"),
        ({}, {"scs_khz": 60}, "--scs-khz is 60"),
        ({}, {"offset_hz": 9e6}, "--offset-hz is 9000000.0"),
        ({}, {"max_cfo_hz": -1}, "--max-cfo-hz is -1"),
    ],
)
def test_a_wrong_capture_is_refused(tmp_path, described, options, words):
    with pytest.raises(testbed.InputError, match=rf"x\.sigmf-\w+: .*{words}"):
        testbed.detect(write_sigmf(tmp_path, **described), **options)


@pytest.mark.parametrize("meta", ["", "{", "[]", '{"global": 3}'])
def test_broken_metadata_is_refused(tmp_path, meta):
    write_sigmf(tmp_path).write_text(meta)
    with pytest.raises(testbed.InputError, match=r"x\.sigmf-meta"):
        testbed.detect(tmp_path / "x.sigmf-meta")
