import numpy as np
import pytest

from testbed.calibration.readings_csv import read_csv
from testbed.core.errors import InputError

CLEAN = "angle_deg,power_db,phase_0,phase_1\n0,-10.5,0,90\n0,-20,180,22.5\n"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "r.csv").write_bytes(text.encode(encoding))
    return read_csv(tmp_path / "r.csv", 2)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace("\n", "\r\n,,,\r\n"), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace(",", "\t").upper(), "utf-8"),
        ("Messung bei 23 \N{DEGREE SIGN}C, power sweep\n\n" + CLEAN, "cp1252"),
        (
            'Note,Phase 2 (deg),Phase 1 (deg),"Power [dBm]"\n"a, b",90,0,"-10,5"\n,22.5,180,-20\n',
            "utf-8",
        ),
        (f"power,phase_0,phase_1\n{10**-1.05},0,90\n1e-2,-180,22.5", "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text, encoding):
    weights, power = read(tmp_path, text, encoding).at("fit", 0)
    np.testing.assert_allclose(weights, np.exp(1j * np.radians([[0, 90], [180, 22.5]])))
    np.testing.assert_allclose(power, [10**-1.05, 0.01], rtol=1e-4)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "a header with a power column is missing"),
        (CLEAN.replace("-20", "low"), "power_db on line 3 is 'low'"),
        (CLEAN.replace("-20", "nan"), "power_db on line 3 is 'nan'"),
        (CLEAN.replace(",22.5", ""), "phase_1 on line 3 is missing"),
        (CLEAN.replace("-10.5", "-10,5"), "line 2 is 5; .* decimal commas"),
        (CLEAN.replace("power_db", "power"), "or name the column power_db"),
        (CLEAN.replace("phase_1", "phase_7"), "give phase_0 to phase_1"),
        (CLEAN.replace("angle_deg", "angle_rad"), "is 'angle_rad'; did you mean angle_deg"),
        (CLEAN.replace("angle_deg", "power_db"), "it is there twice"),
    ],
)
def test_what_cannot_be_read_is_named_by_line_and_value(tmp_path, text, words):
    with pytest.raises(InputError, match=rf"r\.csv: .*{words}"):
        read(tmp_path, text)
