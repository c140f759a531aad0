"""Takes the readings that a recipe asks for, but none that an interrupted calibration has."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from testbed.calibration.elements import ElementFit
from testbed.calibration.gain_curve import gain_patterns
from testbed.calibration.methods import METHODS, coded_patterns
from testbed.calibration.readings import Readings, batch_of
from testbed.calibration.recipe import Recipe
from testbed.calibration.signs import as_wired, fit_with_signs
from testbed.core.array_config import Array
from testbed.core.events import Emit, Use
from testbed.core.interfaces import Complex, Real

_BATCH = 32


class ArrayUnderTest(Protocol):
    """An array that can be turned in front of a fixed probe."""

    def turn_to(self, angle_deg: float) -> None:
        """Turn the array to an angle, counter-clockwise from where it started."""

    def powers(self, weights: Complex) -> tuple[Complex, Real]:
        """Return the weights as they were set, and the power received with each row of them."""


def planned_angles(
    recipe: Recipe, array: Array, probe_azimuth_deg: float
) -> list[tuple[Use, float]]:
    """List the angles to turn the array to, and whether each is fitted or checks the fit.

    They are whole degrees, which every turntable can reach. The check lies between two fitted
    angles.
    """
    if recipe.angles == 1:
        return [("fit", 0.0)]
    if array.sector_deg == 360:
        # Steps of whole elements would show a ring the same view each time, so they are longer.
        angles = np.arange(recipe.angles) * (360 + 360 / array.elements) / recipe.angles
    else:
        ahead_deg = (probe_azimuth_deg - (array.facing_deg or 0) + 180) % 360 - 180
        angles = ahead_deg + 0.4 * array.sector_deg * np.linspace(-1, 1, recipe.angles)
    check_deg = angles[-2] + 0.4 * (angles[-1] - angles[-2])
    fitted: list[tuple[Use, float]] = [("fit", float(round(angle))) for angle in angles]
    return [*fitted[:-1], ("check", float(round(check_deg))), fitted[-1]]


def precision_deg(fit: ElementFit) -> float:
    """Return the largest standard deviation of phase among the strong elements at one angle."""
    strong = np.abs(fit.response) >= 0.5 * np.percentile(np.abs(fit.response), 90)
    return float(fit.phase_std_deg[strong].max())


class Routine:
    """Carries out a recipe. Each batch of readings is added to `readings` and emitted."""

    def __init__(
        self,
        recipe: Recipe,
        elements: int,
        array: ArrayUnderTest,
        readings: Readings,
        seed: int,
        emit: Emit,
    ) -> None:
        self._recipe = recipe
        self._elements = elements
        self._array = array
        self._readings = readings
        self._emit = emit
        self._rng = np.random.default_rng([seed, len(readings)])
        self._reversed = np.zeros(elements, bool)

    def run(
        self,
        plan: list[tuple[Use, float]],
        levels_db: list[float],
        on_angle: Callable[[float], None],
    ) -> None:
        """Measure at every angle of the plan, and the gain curve at `levels_db` at the first.

        `on_angle` is called before each angle, with the share of the plan that is done.
        """
        for done, (use, angle_deg) in enumerate(plan):
            on_angle(done / len(plan))
            fit = self.measure(use, angle_deg)
            if done == 0 and fit and levels_db:
                patterns = as_wired(gain_patterns(fit.response, levels_db), self._reversed)
                self._take("gain", angle_deg, patterns[self._readings.count("gain", angle_deg) :])

    def measure(self, use: Use, angle_deg: float) -> ElementFit | None:
        """Read at one angle until the phases are precise enough, or the recipe's limit is reached.

        Only the coded method fits as it goes, so the others return None.
        """
        recipe = self._recipe
        readings = self._readings
        patterns = METHODS[recipe.method].patterns(self._elements, self._rng)
        self._take(use, angle_deg, patterns[readings.count(use, angle_deg) :])
        most = recipe.max_readings_per_element * self._elements
        while recipe.method == "coded":
            fit, self._reversed = fit_with_signs(*readings.at(use, angle_deg), self._reversed)
            count = readings.count(use, angle_deg)
            excess = precision_deg(fit) / recipe.precision_deg
            if excess <= 1 or count >= most:
                return fit
            more = min(round(count * np.clip(excess**2 - 1, 0.3, 1)), most - count)
            self._take(use, angle_deg, coded_patterns(self._elements, self._rng, more))
        return None

    def _take(self, use: Use, angle_deg: float, patterns: Complex) -> None:
        for first in range(0, len(patterns), _BATCH):
            self._array.turn_to(angle_deg)
            batch = batch_of(use, angle_deg, *self._array.powers(patterns[first : first + _BATCH]))
            self._readings.add(batch)
            self._emit(batch)
