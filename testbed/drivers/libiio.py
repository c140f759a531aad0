"""Loads ADI's libraries, which only real and emulated boards need, and opens IIO contexts."""

import ctypes
import ctypes.util
import errno
from contextlib import ExitStack
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from testbed.core.errors import TestbedError

_REMEDY = (
    "install libiio 0.24 to 0.26 (apt install libiio0, or conda-forge's libiio-c) and run "
    "pip install pylibiio==0.25 pyadi-iio==0.0.21; the sim backend needs neither"
)


def load(module: str) -> Any:
    """Import `iio` or `adi`, or raise an error that says what to install."""
    try:
        return import_module(module)
    except (ImportError, OSError, AttributeError) as error:
        raise TestbedError(
            f"pylibiio {_installed('pylibiio')} cannot work with the C library "
            f"({ctypes.util.find_library('iio') or 'not installed'}): {error}; {_REMEDY}"
        ) from None


def versions() -> dict[str, str]:
    """Import both libraries and return their versions. libiio 1.x is refused."""
    library = load("iio").version
    if library[0] != 0:
        raise TestbedError(f"libiio is version {library[0]}.{library[1]}; {_REMEDY}")
    load("adi")
    found = {name: _installed(name) for name in ("pylibiio", "pyadi-iio", "pyserial")}
    return {"libiio": f"{library[0]}.{library[1]}", **found}


def open_context(uri: str, timeout_s: float) -> Any:
    """Connect to the board at `uri`. An empty one is refused, as libiio would pick any board."""
    if not uri:
        raise OSError(errno.EDESTADDRREQ, "the bench gives it no uri")
    context = load("iio").Context(uri)
    context.set_timeout(round(1000 * timeout_s))
    return context


def close_context(context: Any, *buffers: Any) -> None:
    """Free a context and its buffers now, without waiting for the garbage collector.

    A radio on USB takes no new context while a traceback keeps the old one alive.
    """
    with ExitStack() as freeing:  # in reverse, and whole even if Ctrl-C lands in one of the calls
        freeing.callback(setattr, context, "_context", None)
        freeing.callback(context.__del__)
        for buffer in filter(None, buffers):
            freeing.callback(setattr, buffer, "_buffer", None)
            freeing.callback(buffer.__del__)


def origin_of(context: Any) -> str:
    """Return "emulated" for one of our emulated boards, and "measured" for any other."""
    return "emulated" if "emulator" in context.attrs else "measured"


def usb_contexts() -> dict[str, str]:
    """Return each USB device's description by URI. pylibiio's scan would search networks too."""
    iio = load("iio")
    scan, found = iio._create_scan_context(b"usb", 0), ctypes.POINTER(iio._ContextInfoPtr)()
    try:
        count = iio._get_context_info_list(scan, ctypes.byref(found))
        contexts = {
            iio._context_info_get_uri(info).decode(): iio._context_info_get_description(
                info
            ).decode()
            for info in found[:count]
        }
        iio._context_info_list_free(found)
    finally:
        iio._destroy_scan_context(scan)
    return contexts


def _installed(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "(not installed)"
