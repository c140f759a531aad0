"""Raw calibration readings: a power for each set of weights, at each angle of the array."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from testbed.core.events import Event, Powers, Use
from testbed.core.interfaces import Complex, Real


@dataclass
class Readings:
    """A calibration's batches of readings, by their use and by the angle of the array.

    An angle is how many degrees the array has been turned, counter-clockwise.
    """

    batches: dict[tuple[Use, float], list[Powers]] = field(default_factory=dict)

    @classmethod
    def of(cls, events: Iterable[Event]) -> Self:
        """Collect the readings among a run's events."""
        readings = cls()
        for event in events:
            if isinstance(event, Powers):
                readings.add(event)
        return readings

    def add(self, batch: Powers) -> None:
        """Keep one more batch."""
        self.batches.setdefault((batch.use, batch.angle_deg), []).append(batch)

    def angles_deg(self, use: Use) -> list[float]:
        """List the angles that have readings for this use, in the order they were taken."""
        return [angle_deg for each, angle_deg in self.batches if each == use]

    def count(self, use: Use, angle_deg: float) -> int:
        """Return how many readings there are for one use at one angle."""
        return sum(len(batch.power_db) for batch in self.batches.get((use, angle_deg), []))

    def __len__(self) -> int:
        return sum(self.count(*key) for key in self.batches)

    def at(self, use: Use, angle_deg: float) -> tuple[Complex, Real]:
        """Return the weights and the linear powers for one use at one angle."""
        batches = self.batches[use, angle_deg]
        amplitude = np.concatenate([batch.amplitude for batch in batches])
        phase_deg = np.concatenate([batch.phase_deg for batch in batches])
        power_db = np.concatenate([batch.power_db for batch in batches])
        return amplitude * np.exp(1j * np.radians(phase_deg)), 10 ** (power_db / 10)


def batch_of(use: Use, angle_deg: float, weights: Complex, power: Real) -> Powers:
    """Make the event that records some weights and the linear power received with each row."""
    return Powers(
        use=use,
        angle_deg=angle_deg,
        amplitude=np.abs(weights).astype(float).round(5).tolist(),
        phase_deg=(np.angle(weights, deg=True).astype(float).round(4) % 360).round(4).tolist(),
        power_db=(10 * np.log10(np.maximum(power, 1e-30))).astype(float).round(4).tolist(),
    )
