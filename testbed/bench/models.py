"""Schemes' model files: safetensors, which hold no code, labelled with what they were made for."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError, safe_open

from testbed.core.errors import InputError, bad_value, reading
from testbed.core.files import require_version, write_atomically
from testbed.predictor.setup import Setup
from testbed.recovery.context import Model
from testbed.runs.manifest import MANIFEST
from testbed.runs.reader import open_run

ModelFiles = str | Path | Sequence[str | Path] | None

_LSTM = "Lstm"  # the class of `lstm`, whose files need not name it
_LSTM_ENTRY = "beam-testbed lstm"
_SCHEME_ENTRY = "beam-testbed scheme"
_FORMAT_VERSION = 2
_REMEDY = "give a model that `testbed train` or `testbed run` made"


@dataclass(frozen=True)
class ModelFile:
    """A model on disk. `scheme` is the name of the class that trained it."""

    path: Path
    scheme: str
    setup: Setup

    def arrays(self) -> Model:
        """Read the arrays that the scheme's `train` returned."""
        with reading(self.path, _REMEDY, SafetensorError, ValueError, TypeError):
            return safetensors.numpy.load_file(self.path)

    def require_fit(self, setup: Setup, bench_name: object) -> None:
        """Refuse a model that was made with other beams, carrier or calibration than `setup`."""
        remedy = "train a model on this bench"
        self.setup.require(self.path, setup, bench_name, remedy)
        is_in_its_run = self.path.stem in ("model", "updated") and (
            self.path.with_name(MANIFEST).exists()
        )
        if self.setup.carrier_hz is None and is_in_its_run:  # version 1 says less than its run does
            run = open_run(self.path.parent)
            Setup.of(run.bench, run.devices()).require(self.path, setup, bench_name, remedy)


def save_model(path: Path, arrays: Model, scheme: str, setup: Setup) -> ModelFile:
    """Write the model that the class called `scheme` trained."""
    labels = {"format_version": _FORMAT_VERSION, **setup.model_dump()}
    # One entry: safetensors orders several at random, and equal models should be equal files.
    if scheme == _LSTM:
        entry = {_LSTM_ENTRY: json.dumps(labels)}
    else:
        entry = {_SCHEME_ENTRY: json.dumps(labels | {"scheme": scheme})}
    write_atomically(path, safetensors.numpy.save(arrays, entry))
    return ModelFile(path, scheme, setup)


def open_model(path: Path) -> ModelFile:
    """Read a model's labels, which say what it was made for."""
    with reading(path, _REMEDY, SafetensorError, ValueError, TypeError):
        path.open("rb").close()  # safetensors words a missing file poorly
        with safe_open(path, "np") as stored:
            entries = stored.metadata() or {}
        if (text := entries.get(_SCHEME_ENTRY, entries.get(_LSTM_ENTRY))) is None:
            raise bad_value(path, f"the metadata entry {_SCHEME_ENTRY!r}", None, _REMEDY)
        labels = dict(json.loads(text))
        require_version(path, labels.pop("format_version", None), _FORMAT_VERSION)
        return ModelFile(path, str(labels.pop("scheme", _LSTM)), Setup(**labels))


def model_paths(given: ModelFiles) -> list[Path]:
    """List the files that `--model` names. A run's folder stands for the models it trained."""
    paths = []
    for path in map(Path, [given] if isinstance(given, str | os.PathLike) else given or ()):
        found = sorted(path.glob("model*.safetensors")) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: is a folder with no model in it; {_REMEDY}")
        paths += found
    return list(dict.fromkeys(paths))


def unused_path(folder: Path, kind: str, scheme_name: str) -> Path:
    """Name a new file in a run, such as `model-table.safetensors`. `lstm` has the plain name."""
    plain = "".join(each if each.isalnum() else "-" for each in scheme_name)
    stem = kind if scheme_name == "lstm" else f"{kind}-{plain}"
    path = folder / f"{stem}.safetensors"
    copies = 1
    while path.exists():
        copies += 1
        path = folder / f"{stem}-{copies}.safetensors"
    return path
