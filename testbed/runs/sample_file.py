"""A file of IQ samples, which may have a header before each capture and a trailer."""

from bisect import bisect
from pathlib import Path
from typing import Any

import numpy as np
from sigmf import sigmffile

from testbed.core.errors import InputError, bad_value, reading
from testbed.core.interfaces import Complex

_LOOKED_AT = 2**15  # samples, from each of a few places
_WIDER_TYPES = {
    "<f8": ("complex128", "cf64_le"),
    "<f4": ("complex64", "cf32_le"),
    "<i2": ("16-bit", "ci16_le"),
    "<i4": ("32-bit integer", "ci32_le"),
}


class SampleFile:
    """Reads samples of any complex SigMF type, skipping headers and the trailer.

    The sigmf package's own reader takes headers for samples (SigMF issue 205).
    """

    def __init__(self, file: Path, metadata: dict[str, Any]) -> None:
        self._file = file
        self._datatype = metadata["global"]["core:datatype"]
        self._type = sigmffile.dtype_info(self._datatype)
        # For each run of samples after a header: its first sample, and the bytes skipped so far.
        self._starts = [0]
        self._skipped = [0]
        for capture in metadata.get("captures", ()):
            if header := _count_of(file, capture, "core:header_bytes"):
                start = _count_of(file, capture, "core:sample_start")
                if start < self._starts[-1]:
                    raise bad_value(file, "core:sample_start", start, "list the captures in order")
                self._starts.append(start)
                self._skipped.append(self._skipped[-1] + header)
        with reading(file, "put the samples beside their metadata"):
            size = file.stat().st_size
            width = self._type["sample_size"]
        others = self._skipped[-1] + _count_of(file, metadata["global"], "core:trailing_bytes")
        self.count, spare = divmod(size - others, width)
        if self.count < max(self._starts[-1], 1) or spare:
            less = f", less {others} of headers and trailer" if others else ""
            raise InputError(
                f"{file}: its size is {size} bytes{less}, which is not one or more {width}-byte "
                f"{self._datatype} samples; check the sample type, and that it was copied whole"
            )
        self._refuse_another_type()

    def read(self, start: int, length: int) -> Complex:
        """Read `length` samples from `start` as complex64. Integers are scaled to a peak of 1."""
        with np.errstate(over="ignore", invalid="ignore"):  # the caller names such a sample
            parts = self._components(start, length).astype(np.float32)
        if self._type["is_fixedpoint"]:
            half = 2 ** (8 * self._type["component_size"] - 1)
            parts = (parts - half * self._type["is_unsigned"]) / half
        return parts.view(np.complex64)

    def _components(self, start: int, length: int) -> Any:
        pieces = []
        end = start + length
        while start < end:
            run = bisect(self._starts, start) - 1
            stop = min([end, *self._starts[run + 1 : run + 2]])
            offset = self._skipped[run] + start * self._type["sample_size"]
            component = self._type["component_dtype"]
            pieces.append(np.fromfile(self._file, component, 2 * (stop - start), offset=offset))
            start = stop
        return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]

    def _refuse_another_type(self) -> None:
        """Raise InputError if the bytes look like another sample type than the stated one.

        Misread samples still give a plausible spectrum, so the mistake would go unnoticed.
        """
        length = min(_LOOKED_AT, self.count) // 8 * 8
        if not length:
            return
        places = np.linspace(0, self.count - length, 3, dtype=int) // 8 * 8
        stored = np.concatenate([self._components(at, length) for at in places.tolist()])
        for wider, (name, datatype) in _WIDER_TYPES.items():
            if np.dtype(wider).itemsize > stored.itemsize and _is_really(stored, wider):
                raise self._wrong_type(name, datatype)
        # With the wrong sign, the samples that should be the smallest are the largest.
        if stored.itemsize == 1 and np.abs(self.read(0, length).view(np.float32)).mean() > 0.7:
            is_unsigned = self._type["is_unsigned"]
            raise self._wrong_type(*(("signed", "ci8") if is_unsigned else ("unsigned", "cu8")))

    def _wrong_type(self, name: str, datatype: str) -> InputError:
        ending = datatype.removesuffix("_le")
        remedy = f"end its name in .{ending}, or say {datatype} in its metadata"
        cause = f"it holds {name} samples, so {remedy}"
        return bad_value(self._file, "the sample type", self._datatype, cause)


def _is_really(stored: Any, wider: str) -> bool:
    """Tell whether the bytes make sense as the `wider` type, and not as their stated type."""
    with np.errstate(all="ignore"):
        numbers = np.abs(stored.view(wider).astype(float))
        numbers = numbers[numbers != 0]
        if not len(numbers) or not ((numbers > 1e-25) & (numbers < 1e12)).all():
            return False
        # In any recording every I and Q is spread alike. The pieces of a wider number are not.
        pieces = stored.reshape(-1, np.dtype(wider).itemsize // stored.itemsize).astype(float)
        pieces = np.nan_to_num(pieces[stored.view(wider) != 0], nan=1e300)
        if not pieces[:, -1].any():  # only I is in use
            return False
        low, high = (np.sort(np.abs(each - np.median(each))) for each in pieces.T[[0, -1]])
    shares = [each.searchsorted(np.concatenate([low, high]), "right") for each in (low, high)]
    return bool(np.abs(shares[0] - shares[1]).max() > max(0.25 * len(low), 4 * len(low) ** 0.5))


def _count_of(file: Path, described: dict[str, Any], field: str) -> int:
    if type(count := described.get(field, 0)) is not int or count < 0:
        raise bad_value(file, field, count, "give a whole number, 0 or more, in its metadata")
    return count
