"""The forms of a scheme's name. Nothing here imports the code that a name stands for."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

FORMS = "a name such as adjacent, FILE.py:CLASS or MODULE:CLASS"


def tidy_name(name: str) -> str:
    """Strip a name. A registered one is put in lower case, but a file or class keeps its case."""
    place, colon, class_name = (part.strip() for part in name.rpartition(":"))
    if not colon and class_name and not class_name.lower().endswith(".py"):
        return class_name.lower()
    is_module = all(part.isidentifier() for part in place.split("."))
    if class_name.isidentifier() and (is_module or place.lower().endswith(".py")):
        return f"{place}:{class_name}"
    raise ValueError(f"give {FORMS}")


SchemeReference = Annotated[str, AfterValidator(tidy_name)]


def short_name(name: str) -> str:
    """Return what results call a scheme: its registered name, or that of its class."""
    return name.rpartition(":")[2]


def file_of(name: str) -> Path | None:
    """Return the file in a name of the form FILE.py:CLASS, and None for any other form."""
    place = name.rpartition(":")[0]
    return Path(place) if place.lower().endswith(".py") else None


def anchored(name: str, folder: Path) -> str:
    """Return the name with its file, if it has one, taken as relative to `folder`."""
    file = file_of(name)
    return f"{(folder / file.expanduser()).resolve()}:{short_name(name)}" if file else name
