"""Makes schemes ready to hold a link: builds their context, trains them and saves their models."""

import copy
import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from testbed.bench.lineup import Entrant
from testbed.bench.models import ModelFile, save_model
from testbed.core.config import Bench
from testbed.core.errors import InputError, TestbedError
from testbed.core.events import Emit
from testbed.core.experiment_config import Experiment
from testbed.core.seeds import scheme_rng
from testbed.phy.codebook import Codebook, Codebooks, codebooks_of
from testbed.phy.layout import Layout
from testbed.predictor.example_set import ExampleSet
from testbed.predictor.examples import Example
from testbed.predictor.setup import Setup
from testbed.recovery import guard
from testbed.recovery.context import Context, Model
from testbed.recovery.options import Options
from testbed.recovery.scheme import Scheme, trains


@dataclass
class SchemeFactory:
    """Makes the schemes of one bench. It keeps the seed, which no scheme may see, to itself."""

    layout: Layout
    codebooks: Codebooks
    experiment: Experiment
    seed: int
    is_live: bool = False
    is_real_time: bool = False
    examples: Sequence[Example] = ()

    @classmethod
    def of(cls, bench: Bench, is_live: bool = False, is_real_time: bool = False) -> "SchemeFactory":
        """Take from a bench the little that schemes are told of it."""
        codebooks = codebooks_of(bench)
        return cls(Layout.of(bench), codebooks, bench.experiment, bench.seed, is_live, is_real_time)

    def context(
        self, scheme: type[Scheme], options: Options, model: ModelFile | None = None
    ) -> Context:
        """Build a context that shares nothing with the loop, or with any other scheme."""
        codebooks = self.codebooks
        if not scheme.names_wide_beams(options):  # so it sees the same beams live and replayed
            codebooks = Codebooks(*map(_serving_beams, codebooks))
        layout = copy.copy(self.layout)
        pairs = {id(layout.pairs): list(layout.pairs)}  # a pair cannot change, and is slow to copy
        learns = trains(scheme) or scheme.needs_examples
        return Context(
            layout=copy.deepcopy(layout, pairs),
            codebooks=copy.deepcopy(codebooks),
            rng=scheme_rng(self.seed),
            examples=ExampleSet(self.examples if learns else (), self.layout.grid),
            options=copy.deepcopy(options),
            model=model.arrays() if model else None,
            experiment=self.experiment.model_copy(deep=True),
            is_live=self.is_live,
            spare_s=self.experiment.monitor_s / 2 if self.is_real_time else math.inf,
        )

    def try_out(self, entrant: Entrant) -> None:
        """Construct a scheme with any model it was given, so that a fault shows before Mode I."""
        if entrant.code.scheme.needs_examples:  # its constructor may read them
            return
        context = self.context(entrant.code.scheme, entrant.options, entrant.model)
        try:
            guard.create(entrant.code, context)
        except InputError as error:
            raise InputError(f"{entrant.model.path}: {error}" if entrant.model else error) from None

    def train(self, entrant: Entrant, path: Path, setup: Setup, emit: Emit) -> ModelFile:
        """Train a scheme on the examples, and save its model as `path`."""
        scheme = entrant.code.scheme
        with _torch_on_one_thread():
            arrays = guard.train(entrant.code, self.context(scheme, entrant.options), emit)
        return save_model(path, arrays, scheme.__name__, setup, scheme.is_pretrained)

    @contextmanager
    def open(
        self,
        entrant: Entrant,
        keep: Callable[[Model], object],
        emit: Emit,
        has_lists: Callable[[], bool] = bool,
    ) -> Iterator[Scheme]:
        """Give a scheme for the loop. What it learns is handed to `keep`, however it ends."""
        code = entrant.code
        context = self.context(code.scheme, entrant.options, entrant.model)
        with guard.guarded(code, context, emit, has_lists) as scheme, _torch_on_one_thread():
            try:
                yield scheme
            finally:
                if arrays := scheme.updated_model():
                    keep(arrays)


def require_examples(
    examples: Sequence[Example], source: object, error: type[TestbedError] = TestbedError
) -> None:
    """Raise `error` if Mode I found nothing to learn from."""
    if not examples:
        raise error(
            f"{source}: Mode I recorded no failure that lasted until another pair worked; use a "
            "longer experiment.learn_s, more blockers, or a trigger threshold nearer to the link's "
            "SNR"
        )


def record_of(entrant: Entrant) -> dict[str, Any]:
    """Describe the code, options and model that a scheme ran with, for a run's result."""
    return {
        "name": entrant.code.name,
        "sha256": entrant.code.sha256,
        "options": {key: _as_json(value) for key, value in entrant.options.items()},
        "model": entrant.model and str(entrant.model.path),
    }


def _as_json(value: object) -> object:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return repr(value)[:200]


def _serving_beams(codebook: Codebook) -> Codebook:
    serving = codebook.stages[-1]
    return replace(
        codebook,
        weights=codebook.weights[: len(serving)],
        directions_deg=codebook.directions_deg[: len(serving)],
        stages=(serving,),
    )


def _torch_on_one_thread() -> AbstractContextManager[None]:
    """Idle threads would spin on the core that the BS needs, and results vary with their number."""
    if "torch" not in sys.modules:
        return nullcontext()
    from testbed.predictor.optimiser import one_thread

    return one_thread()
