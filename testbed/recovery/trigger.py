"""Decides from measured SNR when the serving pair has failed: the paper's Eq. 9."""

import math

from testbed.core.experiment_config import TriggerConfig
from testbed.core.readings import Reading
from testbed.phy.budget import required_snr_db

_RISE = 0.2  # how fast the reference follows a link that improves
_NOISE_CHANGE_DB = 1.0  # less than this is the estimate's own scatter


class Trigger:
    """Follows the serving pair's readings, and says when it has failed.

    Eq. 9 rises with SNR, so its threshold on spectral efficiency is held as an SNR.
    Only a loss of received power fails a pair: the threshold moves with the noise, so that
    interference, which other beams would not escape, is not taken for blockage.
    """

    def __init__(self, settings: TriggerConfig) -> None:
        self._settings = settings
        self._floor_db = required_snr_db(settings.threshold_se, settings.omega_db)
        self.drop_db = settings.drop_db
        self.workable_db = self._floor_db + settings.hysteresis_db
        self._count = 0
        self._timer_ends_s = -math.inf
        self._start(self._floor_db, None)

    def establish(self, reading: Reading) -> None:
        """Start afresh on a new serving pair, with `reading` as its reference level."""
        self._start(reading.level_db, reading.noise_dbfs)

    @property
    def threshold_db(self) -> float:
        """The serving pair fails below this."""
        floor_db = self._floor_db - max(self._noise_rise_db, 0)
        if self._settings.drop_db is None:
            return floor_db
        return max(floor_db, self.reference_db - self._noise_rise_db - self._settings.drop_db)

    @property
    def usable_db(self) -> float:
        """A replacement should reach this, so that it does not fail again at once."""
        return max(self.threshold_db + self._settings.hysteresis_db, self.workable_db)

    def fails(self, reading: Reading) -> bool:
        """Take in the serving pair's next reading, and return whether the pair has failed."""
        if reading.status == "clipped":
            return False  # too much signal is not blockage
        if self._noise_dbfs is not None and reading.noise_dbfs is not None:
            rise_db = reading.noise_dbfs - self._noise_dbfs
            self._noise_rise_db = rise_db if abs(rise_db) > _NOISE_CHANGE_DB else 0
        if reading.level_db >= self.threshold_db:
            gained_db = reading.level_db + self._noise_rise_db - self.reference_db
            self.reference_db += _RISE * max(gained_db, 0)
            return False
        # TS 38.321 5.17: the count clears when the timer expires, not on a good reading.
        self._count = 1 if reading.time_s > self._timer_ends_s else self._count + 1
        self._timer_ends_s = reading.time_s + self._settings.failure_timer_s
        return self._count >= self._settings.failure_count

    def _start(self, snr_db: float, noise_dbfs: float | None) -> None:
        self.reference_db = snr_db
        self._noise_dbfs = noise_dbfs
        self._noise_rise_db = 0.0
        self._count = 0
        self._timer_ends_s = -math.inf
