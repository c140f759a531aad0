"""What `lstm` and `paper-lstm` share: putting a stored model's weights into a network."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch

from testbed.core.errors import bad_value
from testbed.predictor.optimiser import seeded
from testbed.recovery.context import Model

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
