"""Writes captures as a SigMF recording, in a run's `iq` folder."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from testbed.core.devices import RadioSettings
from testbed.core.files import make_folder, write_atomically
from testbed.core.interfaces import Complex


def write_iq(
    run: Path,
    name: str,
    description: str,
    radio: RadioSettings,
    captures: Sequence[Complex],
    notes: Sequence[dict[str, Any]],
) -> str:
    """Write captures of one length, each with its `notes`. Returns the file's path within `run`."""
    data, length = np.array(captures, "<c8").tobytes(), len(captures[0])
    described = {
        "global": {
            "core:version": "1.2.0",
            "core:datatype": "cf32_le",
            "core:sample_rate": radio.sample_rate_hz,
            "core:sha512": hashlib.sha512(data).hexdigest(),
            "core:recorder": "beam-testbed",
            "core:description": description,
            "core:extensions": [{"name": "testbed", "version": "1.0.0", "optional": True}],
        },
        "captures": [
            {"core:sample_start": at * length, "core:frequency": radio.carrier_hz}
            for at in range(len(captures))
        ],
        "annotations": [
            {"core:sample_start": at * length, "core:sample_count": length, **each}
            for at, each in enumerate(notes)
        ],
    }
    make_folder(run / "iq")
    meta = f"iq/{name}.sigmf-meta"
    # The samples go first, so that metadata never describes what is not there.
    write_atomically((run / meta).with_suffix(".sigmf-data"), data)
    write_atomically(run / meta, json.dumps(described, indent=1).encode())
    return meta
