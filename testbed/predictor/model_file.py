"""Model files: safetensors, which hold no code, labelled with what they were trained on."""

import json
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open

from testbed.core.errors import bad_value, reading
from testbed.core.files import require_version, write_atomically
from testbed.core.readings import Grid
from testbed.predictor.network import Ranker
from testbed.predictor.optimiser import seeded
from testbed.predictor.setup import Setup

_FORMAT = "beam-testbed lstm"
_FORMAT_VERSION = 2
_REMEDY = "give a model that `testbed train` or `testbed run` made"


def save_model(file: Path, network: Ranker, setup: Setup) -> None:
    """Write a ranker's weights, labelled with the set-up that it was trained on."""
    # One entry: safetensors orders several at random, and equal models should be equal files.
    labels = {"format_version": _FORMAT_VERSION, **setup.model_dump()}
    content = safetensors.torch.save(network.state_dict(), {_FORMAT: json.dumps(labels)})
    write_atomically(file, content)


def setup_of(file: Path) -> Setup:
    """Read the set-up that a model was trained on, without loading its weights."""
    with reading(file, _REMEDY, SafetensorError, ValueError, TypeError):
        file.open("rb").close()  # safetensors words a folder or a missing file poorly
        with safe_open(file, "pt") as stored:
            if (text := (stored.metadata() or {}).get(_FORMAT)) is None:
                raise bad_value(file, f"the metadata entry {_FORMAT!r}", None, _REMEDY)
        labels = dict(json.loads(text))
        require_version(file, labels.pop("format_version", None), _FORMAT_VERSION)
        return Setup(**labels)


def load_model(file: Path, grid: Grid) -> Ranker:
    """Load a ranker and check its weights. The caller must first check `setup_of(file)`."""
    with seeded(0):  # a new network draws its weights, and the user's generator must not move
        network = Ranker(grid)
    with reading(file, _REMEDY, SafetensorError, ValueError), safe_open(file, "pt") as stored:
        tensors = {name: stored.get_tensor(name) for name in network.state_dict()}
    for name, expected in network.state_dict().items():
        if tensors[name].shape != expected.shape:
            raise bad_value(file, f"the shape of {name}", tuple(tensors[name].shape), _REMEDY)
        if not tensors[name].isfinite().all():
            raise bad_value(file, name, "not finite", "train the model again")
    network.load_state_dict(tensors)
    return network.eval()
