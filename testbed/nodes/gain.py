"""The MS's receiver gain. Everything that changes it does so here."""

from collections.abc import Iterator
from dataclasses import replace

from testbed.core.devices import RadioSettings, Receiver


class Gain:
    """Tunes a receiver, and lowers its gain for captures that would clip.

    `nominal` is what the radio read back at the bench's own gain. A back-off is a number of dB
    below that, and `most_backoff_db` reaches the lowest gain that the radio's driver offers.
    """

    def __init__(self, radio: Receiver, settings: RadioSettings) -> None:
        self._radio = radio
        self.range_db = radio.rx_gain_range_db
        self._asked_db: float | None = None
        self._start_from(settings)

    @property
    def now_db(self) -> float:
        """The gain that the radio has now."""
        return self.nominal.gain_db - self._made_db

    def raise_to(self, gain_db: float) -> None:
        """Make this the bench's gain. Call it before any reading is taken."""
        self._start_from(replace(self.nominal, gain_db=gain_db))

    def back_off(self, backoff_db: float) -> float:
        """Set the gain this far below the bench's, and return how far the radio really went."""
        if backoff_db != self._asked_db:
            self._asked_db = None  # unknown, if the radio fails meanwhile
            wanted = replace(self.nominal, gain_db=self.nominal.gain_db - backoff_db)
            self._made_db = self.nominal.gain_db - self._radio.configure(wanted).gain_db
            self._asked_db = backoff_db
        return self._made_db

    def backoffs_db(self, step_db: float, first_db: float = 0) -> Iterator[float]:
        """Yield the back-offs to try while captures clip. The last one gives the lowest gain."""
        yield (backoff_db := first_db)
        while backoff_db < self.most_backoff_db:
            yield (backoff_db := min(backoff_db + step_db, self.most_backoff_db))

    def _start_from(self, settings: RadioSettings) -> None:
        self.nominal = self._radio.configure(settings)
        self.most_backoff_db = max(self.nominal.gain_db - self.range_db[0], 0)
        self._asked_db = 0
        self._made_db = 0.0
