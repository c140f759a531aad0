"""The MS's receiver gain. Everything that changes it does so here."""

from dataclasses import replace

from testbed.core.devices import RadioSettings, Receiver

_LOWEST_DB = 0


class Gain:
    """`nominal` is what the radio read back at the bench's own gain."""

    def __init__(self, radio: Receiver, settings: RadioSettings) -> None:
        self._radio = radio
        self._start_from(settings)

    @property
    def now_db(self) -> float:
        return self.nominal.gain_db - self._made_db

    def raise_to(self, gain_db: float) -> None:
        """Make this the bench's gain, before any reading is taken."""
        self._start_from(replace(self.nominal, gain_db=gain_db))

    def _start_from(self, settings: RadioSettings) -> None:
        self.nominal = self._radio.configure(settings)
        self.most_backoff_db = max(self.nominal.gain_db - _LOWEST_DB, 0)
        self._asked_db: float | None = 0
        self._made_db = 0.0

    def back_off(self, backoff_db: float) -> float:
        """Go this far below the bench's gain. Returns how far the radio went."""
        if backoff_db != self._asked_db:
            self._asked_db = None  # unknown, if the radio fails meanwhile
            wanted = replace(self.nominal, gain_db=self.nominal.gain_db - backoff_db)
            self._made_db = self.nominal.gain_db - self._radio.configure(wanted).gain_db
            self._asked_db = backoff_db
        return self._made_db
