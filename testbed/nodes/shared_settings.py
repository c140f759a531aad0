"""The settings that the BS and the MS must agree on before the BS transmits."""

from testbed.core.config import Bench
from testbed.core.devices import RadioSettings
from testbed.core.errors import InputError, bad_value
from testbed.link.messages import Terms
from testbed.phy import ssb
from testbed.phy.codebook import Codebook
from testbed.phy.fingerprints import same_fingerprint

ONE_RADIO_TWICE = (
    "the BS's radio is the same one: every Pluto starts at 192.168.2.1, so give each its own "
    "address"
)
_CODEBOOK = "the fingerprint of bs.array's geometry and codebook"


def shared_settings(bench: Bench) -> Terms:
    """Return the settings that both nodes must share, under the names that errors give them."""
    signal = bench.signal
    array = bench.bs.array
    return {
        "backend": bench.backend,
        "signal.carrier_hz": signal.carrier_hz,
        "signal.scs_khz": signal.scs_khz,
        "signal.cell_id": signal.cell_id,
        "link.silence_s": bench.link.silence_s,
        "bs.array.elements": array.elements,
        "bs.array.beams": array.beam_count,
        "bs.array.codebook": array.codebook if isinstance(array.codebook, str) else "a file",
        "bs.array.phase_bits": array.phase_bits,
        "bs.array.gain_step_db": array.gain_step_db,
        "bs.array.gain_range_db": array.gain_range_db,
        _CODEBOOK: Codebook.of(array, signal.carrier_hz).fingerprint,
    }


def first_difference(ours: Terms, theirs: Terms) -> str | None:
    """Return the name of the first setting on which two nodes differ, or None if they agree."""
    for name in ours | theirs:
        one, other = ours.get(name), theirs.get(name)
        if not (same_fingerprint(str(one), str(other)) if name == _CODEBOOK else one == other):
            return name
    return None


def require_agreement(source: str, ours: Terms, theirs: Terms, address: str) -> None:
    """Raise an InputError if the BS at `address` differs from the bench read from `source`."""
    if (name := first_difference(ours, theirs)) is None:
        return
    if name not in ours or name not in theirs:
        raise InputError(f"the BS at {address} runs another release; install the same on both")
    if name == _CODEBOOK and ours["bs.array.codebook"] == "a file":
        raise InputError(
            f"{source}: the BS at {address} holds other weights in bs.array.codebook, or has "
            "another geometry; give both the same codebook file and bench file, and restart the BS"
        )
    remedy = f"the BS at {address} has {theirs[name]!r}, so give both one bench file"
    raise bad_value(source, name, ours[name], remedy)


def radio_settings(bench: Bench, gain_db: float) -> RadioSettings:
    """Return what a radio is set to for the bench's signal, at the given gain."""
    return RadioSettings(bench.signal.carrier_hz, ssb.sample_rate_hz(bench.signal.scs_hz), gain_db)
