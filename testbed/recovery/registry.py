"""Finds the class that a scheme's name stands for: ours, an entry point, a module's or a file's."""

import hashlib
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from weakref import WeakKeyDictionary

from testbed.core.errors import bad_value, choices_remedy, reading
from testbed.core.scheme_names import FORMS, anchored, file_of, short_name, tidy_name
from testbed.recovery.blame import blame, describe
from testbed.recovery.code_hash import hash_class, hash_files, module_name, with_siblings
from testbed.recovery.scheme import Scheme
from testbed.recovery.time_limit import time_limit

ENTRY_POINTS = "testbed.schemes"
SETUP_LIMIT_S = 60.0  # for an import or a constructor, either of which may load torch
_PACKAGE = "testbed.recovery.schemes"
# Each is imported only when it is asked for, because torch takes a second to import.
BUILT_IN = {
    "exhaustive": "exhaustive:Exhaustive",
    "iterative": "iterative:Iterative",
    "metaheuristic": "metaheuristic:Metaheuristic",
    "adjacent": "adjacent:Adjacent",
    "access": "access:Access",
    "aggregation": "aggregation:Aggregation",
    "refine": "refine:Refine",
    "backup": "backup:Backup",
    "last-good": "last_good:LastGood",
    "table": "table:LookupTable",
    "paper-lstm": "paper_lstm:PaperLstm",
    "sweep-lstm": "sweep_lstm:SweepLstm",
    "lstm": "lstm:Lstm",
    "oracle": "oracle:Oracle",
}
# The hash that each user's module had when it was imported. A notebook or a campaign's worker
# outlives an edit, and must then import the module again.
_imported: dict[str, str] = {}
_first_hashes = WeakKeyDictionary[type, str]()


@dataclass(frozen=True)
class SchemeCode:
    """A scheme's class, and where it came from."""

    scheme: type[Scheme]
    name: str
    """A name that finds it again, unless it was defined in a notebook, script or function."""
    sha256: str
    files: frozenset[str] = frozenset()
    """The files that hold the user's own code, to which error messages point."""

    @property
    def short_name(self) -> str:
        """What results call it: its registered name, or that of its class."""
        return short_name(self.name)

    @property
    def is_built_in(self) -> bool:
        """Whether it ships with the testbed."""
        return _is_ours(self.scheme)


Asked = str | type[Scheme] | SchemeCode


def find_scheme(asked: Asked, source: object = "scheme", field: str = "the name") -> SchemeCode:
    """Import the scheme that `asked` names. `source` and `field` say who asked, for messages."""

    def refuse(remedy: str) -> Exception:
        return bad_value(source, field, asked, remedy)

    if isinstance(asked, SchemeCode):
        return asked
    if not isinstance(asked, str):
        return _of_class(_checked(asked, refuse))
    try:
        name = anchored(tidy_name(asked), Path.cwd())
    except ValueError as error:
        raise refuse(str(error)) from None
    target = name if ":" in name else _registered(name, refuse)
    place, _, class_name = target.rpartition(":")
    file = file_of(target)
    module = _run_file(file, class_name) if file else _import(place, class_name, refuse)
    if not hasattr(module, class_name):
        others = [key for key, each in vars(module).items() if _is_scheme(each)]
        remedy = choices_remedy(class_name, others) if others else "subclass testbed.Scheme there"
        raise refuse(f"{place} has no class {class_name}; {remedy}")
    return _of_class(_checked(getattr(module, class_name), refuse), name, module)


def is_importable(scheme: type) -> bool:
    """Return whether another process could import this class by its module and name."""
    module = sys.modules.get(scheme.__module__)
    if scheme.__module__ == "__main__" or getattr(module, scheme.__name__, None) is not scheme:
        return False
    return _file_of_module(module) is not None


def _registered(name: str, refuse: Callable[[str], Exception]) -> str:
    if name in BUILT_IN:
        return f"{_PACKAGE}.{BUILT_IN[name]}"
    installed = {each.name.lower(): each for each in entry_points(group=ENTRY_POINTS)}
    if name not in installed:
        choices = choices_remedy(name, [*BUILT_IN, *installed])
        raise refuse(f"{choices}, or your own as FILE.py:CLASS or MODULE:CLASS")
    return f"{installed[name].module}:{installed[name].attr}"


def _is_scheme(found: object) -> bool:
    return isinstance(found, type) and issubclass(found, Scheme) and found is not Scheme


def _is_ours(scheme: type) -> bool:
    return scheme.__module__.startswith("testbed.")


def _checked(found: object, refuse: Callable[[str], Exception]) -> type[Scheme]:
    if isinstance(found, Scheme):
        raise refuse(f"give the class {type(found).__name__} itself, without calling it")
    if not (isinstance(found, type) and issubclass(found, Scheme)):
        raise refuse(f"give a subclass of testbed.Scheme, or {FORMS}")
    if found.search is Scheme.search:
        raise refuse(f"{found.__name__} needs a method search(self, failed, usable_db, misses)")
    # Only scrambled letters or their case: a helper may well have a name that is merely close.
    unused = (name for name, each in vars(Scheme).items() if getattr(found, name, None) is each)
    scrambled = {"".join(sorted(name)): name for name in unused if name[0] != "_"}
    for name, each in vars(found).items():
        if callable(each) and (meant := scrambled.get("".join(sorted(name.lower())))):
            raise refuse(f"the testbed never calls its method {name}; did you mean {meant}?")
    return found


def _of_class(scheme: type[Scheme], name: str = "", module: ModuleType | None = None) -> SchemeCode:
    path = f"{scheme.__module__}:{scheme.__name__}"
    if _is_ours(scheme):
        name = next((key for key, at in BUILT_IN.items() if path == f"{_PACKAGE}.{at}"), path)
        own_file = Path(sys.modules[scheme.__module__].__file__ or "")
        return SchemeCode(scheme, name, hash_files([own_file]))
    classes = [each for each in scheme.__mro__ if not _is_ours(each)]
    methods = [each for it in classes for each in vars(it).values() if type(each) is FunctionType]
    modules = [module, *(sys.modules.get(each.__module__) for each in classes)]
    files = with_siblings(filter(None, map(_file_of_module, modules)))
    own = frozenset([*map(str, files), *(each.__code__.co_filename for each in methods)])
    if module and module.__name__ != "__main__":
        sha256 = hash_files(files)
    elif scheme not in _first_hashes and not is_importable(scheme):
        inherited = (sys.modules[each.__module__] for each in classes if is_importable(each))
        bases = with_siblings(filter(None, map(_file_of_module, inherited)))
        sha256 = hash_class(scheme, hash_files(bases))
    else:  # the user imported it, and an edit since then has not changed this class
        sha256 = _first_hashes.setdefault(scheme, hash_files(files))
        _imported.setdefault(scheme.__module__, hash_files(with_siblings(files[:1])))
    return SchemeCode(scheme, name or path, sha256, own)


def _file_of_module(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file) if file and file.endswith(".py") and Path(file).is_file() else None


def _run_file(file: Path, class_name: str) -> ModuleType:
    """Run a file as a module, or reuse the module if neither it nor its siblings have changed."""
    with reading(file, "correct the scheme's path, which is relative to the file that names it"):
        source = file.read_bytes()
        files = with_siblings([file])
        sha256 = hash_files(files)
    name = f"_scheme_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    if _imported.get(name) == sha256 and name in sys.modules:
        return sys.modules[name]
    _imported.pop(name, None)
    for sibling in files[1:]:
        _forget(module_name(sibling, file.parent), sibling)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    folder = str(file.parent)
    sys.path.insert(0, folder)  # as for a script, so that it can import the files beside it
    importlib.invalidate_caches()
    try:
        _guarded(lambda: exec(compile(source, file, "exec"), vars(module)), class_name, files)
    finally:
        sys.path.remove(folder)
    if len(files) > 1 and folder not in sys.path:
        sys.path.append(folder)  # for imports inside its methods
    _imported[name] = sha256
    return module


def _forget(name: str, file: Path) -> None:
    """Make the next import of module `name` read `file`, which may have been edited."""
    if name in _imported or _file_of_module(sys.modules.get(name)) == file:
        stale = sys.modules.pop(name, None)
        package, _, stem = name.rpartition(".")
        if stale and getattr(sys.modules.get(package), stem, None) is stale:
            delattr(sys.modules[package], stem)  # or `from package import stem` would find it
    _imported[name] = ""


def _import(name: str, class_name: str, refuse: Callable[[str], Exception]) -> ModuleType:
    if name.startswith(f"{_PACKAGE}.") or name == "__main__":
        return importlib.import_module(name)
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        raise refuse(f"no module {name} is installed; for a file, write FILE.py:{class_name}")
    origin = Path(spec.origin or "")
    files = with_siblings([origin] if origin.suffix == ".py" and origin.is_file() else [])
    sha256 = hash_files(files)
    if _imported.get(name, sha256) != sha256:
        for sibling in files[1:]:
            _forget(f"{spec.parent}.{module_name(sibling, origin.parent)}".lstrip("."), sibling)
        sys.modules.pop(name, None)
    _guarded(lambda: importlib.import_module(name), class_name, files)
    _imported[name] = sha256
    return sys.modules[name]


def _guarded(load: Callable[[], object], class_name: str, files: list[Path]) -> None:
    try:
        with time_limit(SETUP_LIMIT_S) as call:
            call(load)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        problem, places = describe(error, "its import", f"{SETUP_LIMIT_S:g} s")
        raise blame(class_name, problem, places, set(map(str, files))) from error
