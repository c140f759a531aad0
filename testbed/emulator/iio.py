"""The parts of a Linux IIO context, and parsers that accept the text which the kernel accepts."""

import errno
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol
from xml.etree import ElementTree


def refuse(code: int = errno.EINVAL) -> OSError:
    """Make the OSError with which the kernel would refuse a request."""
    return OSError(code, errno.errorcode[code])


@dataclass
class Attribute:
    """One IIO attribute. Without `write` it is read-only, and without `read` write-only."""

    read: Callable[[], object] | None = None
    write: Callable[[str], object] | None = None


Attributes = dict[str, Attribute]


def constant(value: object) -> Attribute:
    """Make a read-only attribute."""
    return Attribute(lambda: value)


def stored(value: object, parse: Callable[[str], object] = str) -> Attribute:
    """Make an attribute that keeps what is written to it, and has no other effect."""
    held = [value]
    return Attribute(lambda: held[0], lambda text: held.__setitem__(0, parse(text)))


def register_access(read: Callable[[int], int], write: Callable[[int, int], None]) -> Attribute:
    """Make a `direct_reg_access` attribute. One number chooses a register, and two write to it."""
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


def parse_integer(text: str, low: float = -(2**63), high: float = 2**64) -> int:
    """Parse a decimal integer between `low` and `high`."""
    if not re.fullmatch(r"[+-]?\d{1,20}", text, re.ASCII) or not low <= int(text) <= high:
        raise refuse()
    return int(text)


def parse_boolean(text: str) -> bool:
    """Parse a boolean. Like the kernel, it looks only at how the text starts."""
    if not re.match(r"[01yntf]|o[nf]", text, re.IGNORECASE):
        raise refuse()
    return bool(re.match(r"[1yt]|on", text, re.IGNORECASE))


def fixed_point(text: str, unit: str = "") -> tuple[int, int]:
    """Parse a number with no exponent, into its whole units and its millionths.

    The millionths carry the sign only if there are no whole units.
    """
    parts = re.fullmatch(
        r"([+-]?)(\d{0,9})(?:\.(\d*))?", text.removesuffix(unit).rstrip(), re.ASCII
    )
    if not parts or not (parts[2] or parts[3]):  # or an empty write would mean 0 dB: full power
        raise refuse()
    units = int(parts[2] or 0)
    millionths = int((parts[3] or "")[:6].ljust(6, "0"))
    if parts[1] != "-":
        return units, millionths
    return (-units, millionths) if units else (0, -millionths)


def parse_decimal(text: str, unit: str = "") -> float:
    """Parse a number as `fixed_point` does, into a float."""
    units, millionths = fixed_point(text, unit)
    return units + (-millionths if units < 0 else millionths) / 1e6


def one_of(text: str, choices: str) -> str:
    """Check that `text` is one of the space-separated `choices`."""
    if text not in choices.split():
        raise refuse()
    return text


class IioStream(Protocol):
    """A device's buffer of samples. Each lane of it is the I or the Q of one signal path."""

    def set_blocks(self, count: int) -> None:
        """Set how many blocks the kernel queues."""

    def open(self, samples: int, lanes: list[int], cyclic: bool) -> None:
        """Open the buffer, with `samples` samples a block. A `cyclic` one repeats its block."""

    def read(self) -> bytes:
        """Return the next block of received samples."""

    def write(self, data: bytes) -> float:
        """Send a block, and return how long the client must wait for room in the queue."""

    def close(self) -> None:
        """Close the buffer."""


@dataclass
class IioChannel:
    """One input or output channel of a device, with its attributes."""

    id: str
    output: bool
    attributes: Attributes
    name: str | None = None
    lane: tuple[int, str] | None = None  # its place and format in a buffer


@dataclass
class IioDevice:
    """One device of a context: its channels, its attributes, and its buffer if it has one."""

    name: str
    channels: list[IioChannel]
    attributes: Attributes = field(default_factory=dict)
    debug: Attributes = field(default_factory=dict)
    label: str | None = None
    stream: IioStream | None = None

    def find(self, place: list[str]) -> Attribute:
        """Look up an attribute as iiod names it: `NAME`, `DEBUG NAME` or `INPUT CHANNEL NAME`."""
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
class IioContext:
    """The devices that one board serves, and the `facts` (context attributes) that describe it."""

    facts: dict[str, str]
    devices: list[IioDevice]

    def xml(self) -> bytes:
        """Describe the context in the XML that libiio asks for when it connects."""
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
