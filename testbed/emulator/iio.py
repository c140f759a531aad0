"""What an IIO context is made of, and how the kernel parses what is written to it."""

import errno
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol
from xml.etree import ElementTree


def refuse(code: int = errno.EINVAL) -> OSError:
    return OSError(code, errno.errorcode[code])


@dataclass
class Attribute:
    read: Callable[[], object] | None = None
    write: Callable[[str], object] | None = None


Attributes = dict[str, Attribute]


def constant(value: object) -> Attribute:
    return Attribute(lambda: value)


def stored(value: object, parse: Callable[[str], object] = str) -> Attribute:
    """A setting that is kept, and has no effect."""
    held = [value]
    return Attribute(lambda: held[0], lambda text: held.__setitem__(0, parse(text)))


def register_access(read: Callable[[int], int], write: Callable[[int, int], None]) -> Attribute:
    """`direct_reg_access`: one number chooses the register to read, and two write to it."""
    chosen = [0]

    def choose(text: str) -> None:
        try:
            numbers = [int(word, 0) for word in text.split()[:2]]
            chosen[0] = numbers[0]
        except (ValueError, IndexError):
            raise refuse() from None
        if len(numbers) == 2:
            write(*numbers)

    return Attribute(lambda: f"0x{read(chosen[0]):X}", choose)


def whole(text: str, low: float = -(2**63), high: float = 2**64) -> int:
    if not re.fullmatch(r"[+-]?\d{1,20}", text, re.ASCII) or not low <= int(text) <= high:
        raise refuse()
    return int(text)


def switch(text: str) -> bool:
    """The kernel looks only at how the text starts."""
    if not re.match(r"[01yntf]|o[nf]", text, re.IGNORECASE):
        raise refuse()
    return bool(re.match(r"[1yt]|on", text, re.IGNORECASE))


def fixed_point(text: str, unit: str = "") -> tuple[int, int]:
    """Units and millionths, with no exponent. The millionths carry the sign only below one."""
    parts = re.fullmatch(
        r"([+-]?)(\d{0,9})(?:\.(\d*))?", text.removesuffix(unit).rstrip(), re.ASCII
    )
    if not parts or not (parts[2] or parts[3]):  # or an empty write would mean 0 dB: full power
        raise refuse()
    units, millionths = int(parts[2] or 0), int((parts[3] or "")[:6].ljust(6, "0"))
    if parts[1] != "-":
        return units, millionths
    return (-units, millionths) if units else (0, -millionths)


def decimal(text: str, unit: str = "") -> float:
    units, millionths = fixed_point(text, unit)
    return units + (-millionths if units < 0 else millionths) / 1e6


def one_of(text: str, choices: str) -> str:
    if text not in choices.split():
        raise refuse()
    return text


class IioStream(Protocol):
    """A device's buffer."""

    def set_blocks(self, count: int) -> None: ...

    def open(self, samples: int, lanes: list[int], cyclic: bool) -> None: ...

    def read(self) -> bytes: ...

    def write(self, data: bytes) -> float:
        """Returns how long the client must wait for room in the queue."""

    def close(self) -> None: ...


@dataclass
class IioChannel:
    id: str
    output: bool
    attributes: Attributes
    name: str | None = None
    lane: tuple[int, str] | None = None  # its place and format in a buffer


@dataclass
class IioDevice:
    name: str
    channels: list[IioChannel]
    attributes: Attributes = field(default_factory=dict)
    debug: Attributes = field(default_factory=dict)
    label: str | None = None
    stream: IioStream | None = None

    def find(self, place: list[str]) -> Attribute:
        """`place` is in iiod's words."""
        match place:
            case ["DEBUG", name]:
                attributes = self.debug
            case ["INPUT" | "OUTPUT" as kind, id_, name]:
                key = id_, kind == "OUTPUT"
                found = [each for each in self.channels if (each.id, each.output) == key]
                if not found:
                    raise refuse(errno.ENXIO)
                attributes = found[0].attributes
            case [name]:
                attributes = self.attributes
            case _:
                raise refuse()
        if name not in attributes:
            raise refuse(errno.ENOENT)
        return attributes[name]


@dataclass
class Context:
    facts: dict[str, str]
    devices: list[IioDevice]

    def xml(self) -> bytes:
        root = ElementTree.Element("context", name="network", description="beam-testbed emulator")
        for name, value in {**self.facts, "emulator": "beam-testbed"}.items():
            ElementTree.SubElement(root, "context-attribute", name=name, value=value)
        for number, device in enumerate(self.devices):
            node = _element(
                root, "device", id=f"iio:device{number}", name=device.name, label=device.label
            )
            for channel in device.channels:
                kind = "output" if channel.output else "input"
                inner = _element(node, "channel", id=channel.id, type=kind, name=channel.name)
                if channel.lane:
                    _element(
                        inner, "scan-element", index=str(channel.lane[0]), format=channel.lane[1]
                    )
                for name in channel.attributes:
                    _element(
                        inner, "attribute", name=name, filename=f"{kind[:-3]}_{channel.id}_{name}"
                    )
            for tag, names in (("attribute", device.attributes), ("debug-attribute", device.debug)):
                for name in names:
                    _element(node, tag, name=name)
        return _PROLOGUE + ElementTree.tostring(root)


def _element(parent: ElementTree.Element, tag: str, **values: str | None) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: text for key, text in values.items() if text})


# libiio validates the XML, and warns on stderr of anything that is not declared.
_DECLARED = {
    "context": "name description",
    "context-attribute": "name value",
    "device": "id name label",
    "channel": "id type name",
    "scan-element": "index format",
    "attribute": "name filename",
    "debug-attribute": "name",
}
_OPTIONAL = " CDATA #IMPLIED "
_PROLOGUE = (
    '<?xml version="1.0" encoding="utf-8"?><!DOCTYPE context ['
    + "".join(
        f"<!ELEMENT {tag} ANY><!ATTLIST {tag} {keys.replace(' ', _OPTIONAL)}{_OPTIONAL}>"
        for tag, keys in _DECLARED.items()
    )
    + "]>"
).encode()
