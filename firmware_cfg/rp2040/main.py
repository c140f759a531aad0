"""The SPI bridge on a Raspberry Pi Pico. Copy this file and bridge.py to the board.

It needs MicroPython 1.23 or later, whose DMA can write to a state machine.
"""

import gc
import sys
import time
from binascii import hexlify

import machine
import micropython
import rp2
from bridge import CYCLES_PER_US, FRAME_US, MAX_LINE, RequestHandler
from machine import Pin

SCK, MOSI, MISO = 2, 3, 4
SELECTS = (5, 6, 7, 8)  # a state machine needs them in a row
PINS = (("pa_supply", 9), ("aux0", 10), ("aux1", 11))
SPI_HZ = 4_000_000
DREQ_PIO0_TX0 = 0
COLLECTION_US = 4000  # a garbage collection is taken to need less than this


# ruff: disable[F821]  asm_pio supplies these names
@rp2.asm_pio(
    sideset_init=rp2.PIO.OUT_LOW,
    out_init=rp2.PIO.OUT_LOW,
    set_init=(rp2.PIO.OUT_HIGH,) * len(SELECTS),
    out_shiftdir=rp2.PIO.SHIFT_LEFT,
)
def play_step():
    """Wait, then send 24 bits in SPI mode 0. This takes 56 cycles more than the wait.

    Both pulls come while the select lines are high, so a late word cannot split a frame.
    """
    pull().side(0)
    mov(x, osr).side(0)
    label("wait")
    jmp(x_dec, "wait").side(0)
    pull().side(0)
    set(y, 23).side(0)
    set(pins, 0b0000).side(0)
    label("bit")
    out(pins, 1).side(0)
    jmp(y_dec, "bit").side(1)
    nop().side(0)
    set(pins, 0b1111).side(0)


# ruff: enable[F821]


class Sequencer:
    """Plays a list's steps on a PIO state machine. DMA feeds it, so Python cannot hold it up."""

    def __init__(self, sck: Pin, mosi: Pin, selects: list) -> None:
        self._spi_pins = (sck, mosi)
        self._selects = selects
        self._machine = rp2.StateMachine(
            0,
            play_step,
            freq=CYCLES_PER_US * 1_000_000,
            sideset_base=sck,
            out_base=mosi,
            set_base=selects[0],
        )
        self._lines = (1 << len(selects)) - 1  # making a state machine gives it its pins
        self._machine.active(1)
        self._dma = rp2.DMA()
        # Steps are big-endian.
        self._ctrl = self._dma.pack_ctrl(
            size=2, inc_write=False, treq_sel=DREQ_PIO0_TX0, bswap=True
        )
        self._steps = None
        self._length_us = 0

    def connect(self, lines: int) -> None:
        """Hand the clock, data and chosen select lines to the state machine.

        `lines` has a bit for each select line. With none set, every pin goes back to `transfer`.
        Both owners idle at the same levels, so the change makes no edge.
        """
        if lines == self._lines:
            return
        self._lines = lines
        for pin in self._spi_pins:
            pin.init(Pin.ALT, alt=Pin.ALT_PIO0 if lines else Pin.ALT_SPI)
        for line, pin in enumerate(self._selects):
            if lines >> line & 1:
                pin.init(Pin.ALT, alt=Pin.ALT_PIO0)
            else:
                pin.init(Pin.OUT, value=1)

    def start(self, steps: bytearray, length_us: int) -> None:
        """Start playing `steps`, which last `length_us`, and return at once."""
        self._dma.config(
            read=steps, write=self._machine, count=len(steps) // 4, ctrl=self._ctrl, trigger=True
        )
        self._steps = steps  # DMA holds only its address, which would not keep it from collection
        self._length_us = length_us

    def finish(self) -> None:
        """Wait until the last frame of any running list has been sent."""
        if self._steps is None:
            return
        if self._length_us > COLLECTION_US:
            gc.collect()  # it is free now, and would otherwise come at the start of some list
        while self._dma.active() or self._machine.tx_fifo():
            pass
        time.sleep_us(FRAME_US + 1)  # the last word has been pulled, and is being sent
        self._steps = None


sck, mosi = Pin(SCK), Pin(MOSI)
selects = [Pin(number, Pin.OUT, value=1) for number in SELECTS]
# Low from the start, so that a restart takes the amplifiers' supply away.
outputs = [(name, Pin(number, Pin.OUT, value=0).value) for name, number in PINS]
spi = machine.SPI(0, baudrate=SPI_HZ, polarity=0, phase=0, sck=sck, mosi=mosi, miso=Pin(MISO))
sequencer = Sequencer(sck, mosi, selects)
received = bytearray(3)


def transfer(select: int, level: int, sent: bytes) -> int:
    """Send one SPI frame with a select line held at `level`, and return the last byte read."""
    selects[select].value(level)
    spi.write_readinto(sent, received)
    selects[select].value(1)
    return received[2]


serial = hexlify(machine.unique_id()).decode()
bridge = RequestHandler(serial, len(selects), transfer, outputs, sequencer, time)
micropython.kbd_intr(-1)  # a garbled byte must not pass for Ctrl-C
while line := sys.stdin.buffer.readline(MAX_LINE + 2):
    if line.strip() == b"exit to the REPL":
        break
    reply = bridge.answer(line)
    sequencer.finish()
    sys.stdout.buffer.write(reply)
sequencer.connect(0)
micropython.kbd_intr(3)
