"""Opens IQ recordings: SigMF, or raw samples whose type is in the file's ending."""

import json
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sigmf import sigmffile
from sigmf.error import SigMFError

from testbed.core.errors import bad_value, reading
from testbed.core.interfaces import Complex
from testbed.runs.sample_file import SampleFile

_RAW_TYPES = {
    **dict.fromkeys((".cf32", ".fc32", ".cfile", ".c64", ".iq", ".raw", ".bin", ".dat"), "cf32_le"),
    **dict.fromkeys((".cf64", ".fc64", ".c128"), "cf64_le"),
    ".ci32": "ci32_le",
    **dict.fromkeys((".ci16", ".cs16", ".sc16"), "ci16_le"),
    **dict.fromkeys((".ci8", ".cs8"), "ci8"),
    ".cu8": "cu8",
}
_SIGMF_ENDINGS = (".sigmf-meta", ".sigmf-data", ".sigmf")
_REMEDY = "give a SigMF recording, or raw samples ending in " + ", ".join(_RAW_TYPES)
_MALFORMED = (SigMFError, ValueError, KeyError, TypeError, AttributeError, OSError)
# The global metadata, the number of samples, and what reads some of them.
_Opened = tuple[dict[str, Any], int, Callable[[int, int], Complex]]


@dataclass(frozen=True)
class Recording:
    """An open IQ recording of `count` samples."""

    file: Path
    rate_hz: float
    count: int
    _read_samples: Callable[[int, int], Complex]

    def read(self, start: int, length: int) -> Complex:
        """Read `length` samples from `start`, and refuse values that no receiver could give."""
        samples = np.asarray(self._read_samples(start, length), np.complex64)
        # No receiver gives 1e15: such values are another sample type, read as floats.
        sound = np.abs(samples.view(np.float32)) < 1e15
        if not sound.all():
            at = int(sound.argmin()) // 2
            remedy = "check that the file holds samples of the type that its name or metadata gives"
            raise bad_value(self.file, f"sample {start + at}", complex(samples[at]), remedy)
        return samples


def open_recording(file: str | Path, rate_hz: float | None = None) -> Recording:
    """Open a SigMF or raw recording, without reading all of its samples.

    `rate_hz` is needed for raw samples, and must agree with a SigMF file that states one.
    """
    file = Path(file)
    if not file.exists() and Path(f"{file}.sigmf-meta").exists():
        file = Path(f"{file}.sigmf-meta")
    is_sigmf = file.suffix.lower() in _SIGMF_ENDINGS
    with reading(file, _REMEDY, *_MALFORMED), warnings.catch_warnings(action="ignore"):
        file.stat()
        described, count, read = (_open_sigmf if is_sigmf else _open_raw)(file)
    stated = described.get("core:sample_rate")
    if stated is not None and rate_hz is not None and stated != rate_hz:
        raise bad_value(file, "core:sample_rate", stated, f"leave out --rate-hz {rate_hz:g}")
    field, rate = ("--rate-hz", rate_hz) if stated is None else ("core:sample_rate", stated)
    if not isinstance(rate, int | float) or not (math.isfinite(rate) and 0 < rate <= 10e9):
        remedy = "give the sample rate in hertz, for example --rate-hz 15.36e6"
        raise bad_value(file, field, rate, remedy)
    return Recording(file, float(rate), count, read)


def _open_sigmf(file: Path) -> _Opened:
    if file.suffix.lower() == ".sigmf":
        source = sigmffile.fromfile(file, skip_checksum=True)
        _require_one_complex_channel(file, source.get_global_info())
        return source.get_global_info(), int(source.sample_count), source.read_samples
    meta = file.with_suffix(".sigmf-meta")
    with reading(meta, "restore the recording's metadata", ValueError):
        metadata = json.loads(meta.read_bytes())
    described = metadata.get("global")
    if not isinstance(described, dict):
        raise bad_value(meta, "global", described, "restore the recording's metadata")
    _require_one_complex_channel(meta, described)
    data = sigmffile.get_dataset_filename_from_metadata(meta, metadata)
    return _open_samples(Path(data or file.with_suffix(".sigmf-data")), metadata)


def _require_one_complex_channel(file: Path, described: dict[str, Any]) -> None:
    datatype = described.get("core:datatype")
    try:
        is_complex = sigmffile.dtype_info(datatype)["is_complex"]
    except _MALFORMED:
        is_complex = False
    if not is_complex:
        raise bad_value(file, "core:datatype", datatype, "use a complex type such as cf32_le")
    if (channels := described.get("core:num_channels", 1)) != 1:
        raise bad_value(file, "core:num_channels", channels, "save one channel to a file")


def _open_raw(file: Path) -> _Opened:
    if (datatype := _RAW_TYPES.get(file.suffix.lower())) is None:
        raise bad_value(file, "the ending", file.suffix, _REMEDY)
    return _open_samples(file, {"global": {"core:datatype": datatype}})


def _open_samples(data: Path, metadata: dict[str, Any]) -> _Opened:
    samples = SampleFile(data, metadata)
    return metadata["global"], samples.count, samples.read
