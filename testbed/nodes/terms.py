"""What both nodes take from a bench, and must agree on before the BS transmits."""

from testbed.core.config import Bench
from testbed.core.devices import RadioSettings
from testbed.link.messages import Terms
from testbed.phy import ssb
from testbed.phy.codebook import codebook_id

ONE_RADIO_TWICE = (
    "the BS's radio is the same one: every Pluto starts at 192.168.2.1, so give each its own "
    "address"
)


def terms_of(bench: Bench) -> Terms:
    signal, array = bench.signal, bench.bs.array
    return {
        "backend": bench.backend,
        "signal.carrier_hz": signal.carrier_hz,
        "signal.scs_khz": signal.scs_khz,
        "signal.cell_id": signal.cell_id,
        "link.silence_s": bench.link.silence_s,
        "bs.array.elements": array.elements,
        "bs.array.beams": array.beam_count,
        "bs.array.codebook": array.codebook,
        "the hash of bs.array's geometry": codebook_id(array, signal.carrier_hz),
    }


def radio_settings(bench: Bench, gain_db: float) -> RadioSettings:
    return RadioSettings(bench.signal.carrier_hz, ssb.sample_rate_hz(bench.signal.scs_hz), gain_db)
