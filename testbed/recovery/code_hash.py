"""Hashes a scheme's code, so that a run can say which code ran and a campaign can see an edit."""

import ast
import hashlib
import inspect
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, SimpleNamespace

import numpy as np


def with_siblings(files: Iterable[Path]) -> list[Path]:
    """List `files`, and then the files beside or below them that they import, directly or not."""
    found = list(dict.fromkeys(files))
    roots = {file.parent for file in found}
    for file in found:  # it grows as it is read
        folders = [file.parent, *(each for each in file.parent.parents if each in roots)]
        for name in _imported_names(file):
            for folder in folders:
                found += [each for each in _files_of(name, folder) if each not in found]
    return found


def module_name(file: Path, folder: Path) -> str:
    """Give the dotted name by which a file in or below `folder` is imported from there."""
    return ".".join(file.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")


def hash_files(files: Iterable[Path]) -> str:
    """Return the SHA-256 of the files' contents, one after another."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def hash_class(scheme: type, inherited: str) -> str:
    """Hash a class that has no file of its own, such as one in a notebook.

    The hash covers its methods and attributes, and the functions, classes and plain values of the
    same module that they use. `inherited` is the hash of the files that hold its base classes.
    """
    parts = [inherited, *_parts(scheme, scheme.__module__, set())]
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()


def _imported_names(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, RecursionError):  # importing it will report these
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module or ''}.{each.name}".lstrip(".") for each in node.names)


def _files_of(name: str, folder: Path) -> Iterator[Path]:
    """The files under `folder` that importing `name` runs. The name may start with the folder's."""
    parts = name.split(".")
    is_here = (folder / parts[0]).is_dir() or (folder / f"{parts[0]}.py").is_file()
    if folder.name in parts and not is_here:
        parts = parts[parts.index(folder.name) + 1 :] or parts
    for part in parts:
        yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part


def _parts(value: object, module: str, seen: set[int]) -> Iterator[str]:
    """Describe `value` in text that is the same in every process."""
    if value is None or isinstance(value, int | float | complex | str | bytes | range | Path):
        yield repr(value)
    elif isinstance(value, np.ndarray | np.generic):
        yield hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, set | frozenset):
        yield from sorted("".join(_parts(each, module, set(seen))) for each in value)
    elif id(value) not in seen:
        if isinstance(value, list | dict | type | FunctionType):  # these can refer to themselves
            seen.add(id(value))
        yield str(getattr(value, "__name__", type(value).__name__))
        for member in _members(value, module):
            yield from _parts(member, module, seen)


def _members(value: object, module: str) -> Iterable[object]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_consts
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, type) and value.__module__ == module:
        own = (each for each in vars(value).items() if callable(each[1]) or each[0][:2] != "__")
        return *value.__bases__, *own
    if isinstance(value, FunctionType) and value.__module__ == module:
        used = [value.__globals__.get(name) for name in _names_in(value.__code__)]
        enclosed = inspect.getclosurevars(value).nonlocals.items()
        wrapped = getattr(value, "__wrapped__", None)
        return value.__code__, value.__defaults__, wrapped, *used, *enclosed
    if type(value).__module__ == module or isinstance(value, SimpleNamespace | Namespace):
        return type(value), getattr(value, "__dict__", None)  # such as an object of settings
    return ()


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
