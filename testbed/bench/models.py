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
_SWEEP_LSTM = "SweepLstm"  # whose network `lstm`'s files held, and nothing else, before version 3
_SCHEME_ENTRY = "beam-testbed scheme"
_FORMAT_VERSION = 3
_REMEDY = "give a model that `testbed train` or `testbed run` made"


@dataclass(frozen=True)
class ModelFile:
    """A model on disk. `scheme` is the name of the class that trained it."""

    path: Path
    scheme: str
    setup: Setup
    is_pretrained: bool = False
    version: int = _FORMAT_VERSION

    @property
    def classes(self) -> set[str]:
        """The names of the classes that can load it."""
        is_network_alone = self.scheme == _LSTM and self.version < 3
        return {self.scheme, _SWEEP_LSTM} if is_network_alone else {self.scheme}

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


def save_model(
    path: Path, arrays: Model, scheme: str, setup: Setup, is_pretrained: bool = False
) -> ModelFile:
    """Write the model that the class called `scheme` trained."""
    labels = {"format_version": _FORMAT_VERSION, **setup.model_dump()}
    labels["is_pretrained"] = is_pretrained
    # One entry: safetensors orders several at random, and equal models should be equal files.
    if scheme == _LSTM:
        entry = {_LSTM_ENTRY: json.dumps(labels)}
    else:
        entry = {_SCHEME_ENTRY: json.dumps(labels | {"scheme": scheme})}
    write_atomically(path, safetensors.numpy.save(arrays, entry))
    return ModelFile(path, scheme, setup, is_pretrained)


def open_model(path: Path) -> ModelFile:
    """Read a model's labels, which say what it was made for."""
    with reading(path, _REMEDY, SafetensorError, ValueError, TypeError):
        path.open("rb").close()  # safetensors words a missing file poorly
        with safe_open(path, "np") as stored:
            entries = stored.metadata() or {}
        if (text := entries.get(_SCHEME_ENTRY, entries.get(_LSTM_ENTRY))) is None:
            raise bad_value(path, f"the metadata entry {_SCHEME_ENTRY!r}", None, _REMEDY)
        labels = dict(json.loads(text))
        require_version(path, version := labels.pop("format_version", None), _FORMAT_VERSION)
        scheme = str(labels.pop("scheme", _LSTM))
        is_pretrained = labels.pop("is_pretrained", False) is True
        return ModelFile(path, scheme, Setup(**labels), is_pretrained, int(version))


def model_paths(given: ModelFiles) -> list[Path]:
    """List the files that `--model` names. A run's folder stands for the models in it."""
    paths = []
    for path in map(Path, [given] if isinstance(given, str | os.PathLike) else given or ()):
        found = _models_in(path) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: is a folder with no model in it; {_REMEDY}")
        paths += found
    return list(dict.fromkeys(paths))


def _models_in(folder: Path) -> list[Path]:
    """A pretrained scheme carries on from its latest state, and any other starts as it was trained.

    A comparison's models are those that it scored, so that giving them again repeats it.
    """
    trained = sorted(folder.glob("model*.safetensors"))
    # Later files have higher numbers, and so names that are no shorter.
    updated = sorted(folder.glob("updated*.safetensors"), key=lambda at: (len(at.name), at.name))
    latest = {each.scheme: each.path for each in map(open_model, updated) if each.is_pretrained}
    if not latest:
        return trained
    schemes = {path: open_model(path).scheme for path in trained}
    if (folder / MANIFEST).exists() and open_run(folder).manifest.command == "compare":
        return trained + [path for name, path in latest.items() if name not in schemes.values()]
    return [path for path in trained if schemes[path] not in latest] + list(latest.values())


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
