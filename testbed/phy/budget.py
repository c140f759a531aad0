"""Link budgets, and the paper's Eq. 6, 7, 9 and 10 as docs/paper.md reads them."""

import math

LIGHT_M_S = 299_792_458.0
_BOLTZMANN_J_K = 1.380649e-23
_TEMPERATURE_K = 290.0


def wavelength_m(carrier_hz: float) -> float:
    """Return the free-space wavelength of a carrier."""
    return LIGHT_M_S / carrier_hz


def path_loss_db(
    distance_m: float, carrier_hz: float, reference_m: float, exponent: float
) -> float:
    """Return the loss of Eq. 6 and 7: free space up to `reference_m`, and `exponent` beyond it."""
    free_m = min(distance_m, reference_m)
    free_db = 20 * math.log10(4 * math.pi * free_m / wavelength_m(carrier_hz))
    return free_db + 10 * exponent * math.log10(distance_m / free_m)


def noise_dbm(bandwidth_hz: float, noise_figure_db: float) -> float:
    """Return a receiver's thermal noise power, which is the denominator of Eq. 10."""
    return 10 * math.log10(_BOLTZMANN_J_K * _TEMPERATURE_K * bandwidth_hz) + 30 + noise_figure_db


def spectral_efficiency(snr_db: float, omega_db: float, se_max: float) -> float:
    """Return the bit/s/Hz of Eq. 9: Shannon's rate at `omega_db` less SNR, capped at `se_max`."""
    return min(math.log2(1 + 10 ** (0.1 * (snr_db - omega_db))), se_max)


def front_end_w(elements: int, pa_mw: float) -> float:
    """Return the power that an array's front end draws, by Eq. 18 to 20 and Table 7.

    It counts each element's antenna, phase shifter and amplifier, and one shared chain.
    """
    return (elements * (83.4 + pa_mw) + 103) / 1000


def required_snr_db(se: float, omega_db: float) -> float:
    """Return the SNR at which Eq. 9 gives the spectral efficiency `se`."""
    return 10 * math.log10(2**se - 1) + omega_db
