"""Checks a campaign's schemes before any trial, and pins the code that its workers are to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from testbed.bench.lineup import AskedSchemes, as_list, line_up
from testbed.core.errors import TestbedError
from testbed.core.experiment_config import Experiment
from testbed.core.scheme_names import short_name
from testbed.recovery.registry import BUILT_IN, Asked, SchemeCode, find_scheme, is_importable

# What a worker is sent: a name, or the class itself if no name would find it there.
Sent = str | SchemeCode


@dataclass(frozen=True)
class PlannedScheme:
    """A user's scheme, and the hash that its code had when the campaign began."""

    sent: Sent
    sha256: str

    def require_unchanged(self) -> None:
        """Refuse to run other code than that after which the trial is named."""
        code = find_scheme(self.sent)
        if code.sha256 != self.sha256:
            raise TestbedError(
                f"{code.name}: was edited after the campaign began, or differs on this worker; "
                "give the command again"
            )


class SchemePlanner:
    """Works out the schemes at each point of a grid. `asked` is empty if the bench chooses them.

    Ours are imported only if there is something to check, because `lstm` takes a second to.
    """

    def __init__(self, file: Path, command: str, asked: AskedSchemes, models: list[Path]) -> None:
        self._file = file
        self._command = command
        self._models = models
        self._find = cache(lambda name: find_scheme(name, file, "schemes"))
        self.asked = [self._to_send(each) for each in as_list(asked)]

    @property
    def short_names(self) -> list[str]:
        """The names that were asked for, without their folders."""
        return [short_name(each if isinstance(each, str) else each.name) for each in self.asked]

    def own_schemes(self, experiment: Experiment) -> tuple[PlannedScheme, ...]:
        """Check the schemes and options of one point, and return the user's own schemes."""
        running: Sequence[Sent] = self.asked or experiment.schemes
        own = [each for each in running if each not in BUILT_IN]
        if not self.asked and self._command == "compare":
            running = [*BUILT_IN, *own]
        if own or experiment.options:
            codes = [self._find(each) for each in running]
            line_up(codes, experiment, self._file, "schemes", model=self._models)
        return tuple(PlannedScheme(each, self._find(each).sha256) for each in own)

    def _to_send(self, asked: Asked) -> Sent:
        if isinstance(asked, str) and asked in BUILT_IN:
            return asked
        code = find_scheme(asked, self._file, "schemes")
        is_in_script = code.name.startswith("__main__:")
        has_name = (isinstance(asked, str) and not is_in_script) or is_importable(code.scheme)
        return code.name if has_name else code
