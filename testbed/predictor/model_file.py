"""Model files: safetensors, which hold no code, labelled with the codebooks behind them."""

import json
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open

from testbed.core.config import Bench
from testbed.core.errors import bad_value, reading
from testbed.core.files import require_version, write_atomically
from testbed.predictor.codebooks import Codebooks
from testbed.predictor.network import Ranker

_FORMAT, _FORMAT_VERSION = "beam-testbed lstm", 1
_REMEDY = "give a model that `testbed train` or `testbed run` made"


def save_model(file: Path, network: Ranker, codebooks: Codebooks) -> None:
    # One entry: safetensors orders several at random, and equal models should be equal files.
    labels = {"format_version": _FORMAT_VERSION, **codebooks._asdict()}
    content = safetensors.torch.save(network.state_dict(), {_FORMAT: json.dumps(labels)})
    write_atomically(file, content)


def load_model(file: Path, bench: Bench) -> Ranker:
    network = Ranker(bench.grid)
    with reading(file, _REMEDY, SafetensorError, ValueError, TypeError):
        file.open("rb").close()  # safetensors words a folder or a missing file poorly
        with safe_open(file, "pt") as stored:
            if (text := (stored.metadata() or {}).get(_FORMAT)) is None:
                raise bad_value(file, f"the metadata entry {_FORMAT!r}", None, _REMEDY)
            labels = dict(json.loads(text))
            require_version(file, labels.pop("format_version", None), _FORMAT_VERSION)
            Codebooks(**labels).require(file, bench, bench.source, "train a model on this bench")
            tensors = {name: stored.get_tensor(name) for name in network.state_dict()}
    for name, expected in network.state_dict().items():
        if tensors[name].shape != expected.shape:
            raise bad_value(file, f"the shape of {name}", tuple(tensors[name].shape), _REMEDY)
        if not tensors[name].isfinite().all():
            raise bad_value(file, name, "not finite", "train the model again")
    network.load_state_dict(tensors)
    return network.eval()
