"""Lets another process inject faults and read the boards' state, with any IIO client."""

import errno
import json
from typing import Any

from testbed.core.errors import InputError
from testbed.emulator.boards import EmulatedBoards
from testbed.emulator.iio import Attribute, IioContext, IioDevice, refuse


def control_context(boards: EmulatedBoards) -> IioContext:
    """Build an IIO context with the attributes `inject`, `transmitting` and `damage`."""

    def inject(text: str) -> None:
        words: list[Any] = text.split()
        try:
            match words:
                case [node, "dead" | "reversed" as how, element]:
                    boards.break_element(node, int(element), how)
                case [node, "swap", first, second]:
                    boards.swap_elements(node, int(first), int(second))
                case [port, fault, *seconds] if len(seconds) < 2:
                    if not 0 <= (duration_s := float(seconds[0]) if seconds else 0) <= 3600:
                        raise ValueError
                    boards.inject(port, fault, duration_s)
                case _:
                    raise ValueError
        except (ValueError, InputError):
            raise refuse(errno.EINVAL) from None

    attributes = {
        "inject": Attribute(lambda: json.dumps(boards.fired), inject),
        "transmitting": Attribute(lambda: json.dumps(boards.transmitting)),
        "damage": Attribute(lambda: json.dumps(boards.damage[:8])),
    }
    return IioContext({}, [IioDevice("emulator", [], attributes)])
