"""The `[trigger]` and `[experiment]` tables of a bench file. See docs/bench-file.md."""

from typing import Self

from pydantic import Field, JsonValue, model_validator

from testbed.core.scheme_names import SchemeReference
from testbed.core.section import Section, between, refuse

MAX_TRAINING_STEPS = 1_000_000


class TriggerConfig(Section):
    """When the serving pair counts as failed, and how strong a replacement must be."""

    threshold_se: float = between(2, 0.1, 30)
    drop_db: float | None = between(None, 0.5, 60)
    hysteresis_db: float = between(1, 0, 30)
    omega_db: float = between(2, 0, 30)
    se_max: float = between(10, 0.1, 30)
    failure_count: int = between(1, 1, 1000)
    failure_timer_s: float = between(0.2, 1e-4, 3600)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.threshold_se >= self.se_max:
            remedy = f"no link can exceed se_max ({self.se_max:g}), so lower it"
            raise refuse("threshold_se", self.threshold_se, remedy)
        if self.drop_db is not None and self.drop_db <= self.hysteresis_db:
            remedy = f"make it larger than hysteresis_db ({self.hysteresis_db:g})"
            raise refuse("drop_db", self.drop_db, remedy)
        return self


class Experiment(Section):
    """Which schemes hold the link, with which options, and for how long."""

    schemes: tuple[SchemeReference, ...] = Field(("lstm",), min_length=1)
    options: dict[str, JsonValue] = Field({})
    scheme_timeout_s: float = between(10, 0.05, 1e6)
    training_timeout_s: float | None = between(None, 0.05, 1e7)
    learn_s: float | None = between(None, 0, 1e6)
    hold_s: float | None = between(None, 0, 1e6)
    turns: int = between(10, 1, 10_000)
    monitor_s: float = between(0.05, 1e-3, 30)
    background_probes_per_s: float | None = between(None, 0, 1e5)
    backoff_s: float = between(0.2, 1e-3, 3600)
    max_backoff_s: float = between(2, 1e-3, 3600)
    training_steps: int = between(600, 1, MAX_TRAINING_STEPS)
    paper_epochs: int = between(350, 1, 10_000)
    keep_iq: int = between(0, 0, 1024)
    pa_mw: float = between(20, 0, 1e5)
