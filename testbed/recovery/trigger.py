"""Decides from measured SNR when the serving pair has failed: the paper's Eq. 9."""

import math

from testbed.core import config
from testbed.core.readings import Reading
from testbed.phy.budget import required_snr_db

_RISE = 0.2  # how fast the reference follows a link that improves


class Trigger:
    """Eq. 9 rises with SNR, so its threshold on spectral efficiency is held as an SNR."""

    def __init__(self, settings: config.Trigger) -> None:
        self._settings = settings
        self._floor_db = required_snr_db(settings.threshold_se, settings.omega_db)
        self.workable_db = self._floor_db + settings.hysteresis_db
        self.establish(self._floor_db)

    def establish(self, snr_db: float) -> None:
        self._reference_db = snr_db
        self._count, self._timer_ends_s = 0, -math.inf

    @property
    def threshold_db(self) -> float:
        """The serving pair fails below this."""
        if self._settings.drop_db is None:
            return self._floor_db
        return max(self._floor_db, self._reference_db - self._settings.drop_db)

    @property
    def usable_db(self) -> float:
        """A replacement must reach this, so that it does not fail again at once."""
        return self.threshold_db + self._settings.hysteresis_db

    def fails(self, reading: Reading) -> bool:
        if reading.status == "clipped":
            return False  # too much signal is not blockage
        if reading.level_db >= self.threshold_db:
            self._reference_db += _RISE * max(reading.level_db - self._reference_db, 0)
            return False
        # TS 38.321 5.17: the count clears when the timer expires, not on a good reading.
        self._count = 1 if reading.time_s > self._timer_ends_s else self._count + 1
        self._timer_ends_s = reading.time_s + self._settings.failure_timer_s
        return self._count >= self._settings.failure_count
