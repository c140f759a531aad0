"""The SPI bridge on a Raspberry Pi Pico. Copy this file and bridge.py to the board."""

import sys
import time
from binascii import hexlify

import machine
import micropython
from bridge import MAX_LINE, Bridge

SCK, MOSI, MISO = 2, 3, 4
SELECTS = (5, 6, 7, 8)
PINS = (("pa_supply", 9), ("aux0", 10), ("aux1", 11))

spi = machine.SPI(
    0,
    baudrate=4_000_000,
    polarity=0,
    phase=0,
    sck=machine.Pin(SCK),
    mosi=machine.Pin(MOSI),
    miso=machine.Pin(MISO),
)
selects = [machine.Pin(number, machine.Pin.OUT, value=1) for number in SELECTS]
# Low from the start, so that a restart takes the amplifiers' supply away.
pins = [(name, machine.Pin(number, machine.Pin.OUT, value=0).value) for name, number in PINS]
received = bytearray(3)


def transfer(select: int, sent: bytes) -> int:
    selects[select].value(0)
    spi.write_readinto(sent, received)
    selects[select].value(1)
    return received[2]


bridge = Bridge(hexlify(machine.unique_id()).decode(), len(selects), transfer, pins, time)
micropython.kbd_intr(-1)  # a garbled byte must not pass for Ctrl-C
while line := sys.stdin.buffer.readline(MAX_LINE + 2):
    if line.strip() == b"exit to the REPL":
        break
    sys.stdout.buffer.write(bridge.answer(line))
micropython.kbd_intr(3)
