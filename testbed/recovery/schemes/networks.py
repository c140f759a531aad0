"""What the schemes with networks share: training on Mode I, and taking up stored weights."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch

from testbed.core.errors import bad_value
from testbed.core.experiment_config import MAX_TRAINING_STEPS
from testbed.predictor.example_set import ExampleSet
from testbed.predictor.network import Ranker
from testbed.predictor.optimiser import seeded
from testbed.predictor.training import fit
from testbed.recovery.context import Context, Model, report

Network = TypeVar("Network", bound=torch.nn.Module)


def restored(make: Callable[[], Network], model: Model) -> Network:
    """Make a network, and give it the weights of `model` if they are sound."""
    with seeded(0):  # a new network draws its weights, and the user's generator must not move
        network = make()
    remedy = "train the model again"
    for name, expected in network.state_dict().items():
        if name not in model:
            raise bad_value("the model", name, None, remedy)
        if model[name].shape != expected.shape:
            raise bad_value("the model", f"the shape of {name}", model[name].shape, remedy)
        if not np.isfinite(model[name]).all():
            raise bad_value("the model", name, "not finite", remedy)
    network.load_state_dict({name: torch.tensor(model[name]) for name in network.state_dict()})
    return network.eval()


def check_steps(scheme: str, context: Context) -> None:
    """Refuse a bad value of a scheme's option `steps`."""
    steps = context.options.get("steps")
    if steps is not None and not (type(steps) is int and 1 <= steps <= MAX_TRAINING_STEPS):
        remedy = f"give a whole number from 1 to {MAX_TRAINING_STEPS}"
        raise bad_value(scheme, "the option steps", steps, remedy)


def trained_ranker(context: Context, examples: ExampleSet, seed: int) -> Ranker:
    """Train the network of one place on its sweeps, for as long as the option `steps` says."""
    enough = 400 + 2 * len(examples)  # further steps would only memorise a small set
    steps = context.options.get("steps") or min(context.experiment.training_steps, enough)
    return fit(examples.records, examples.grid, steps, seed, report)
