"""How long the boards take to answer."""

from contextlib import ExitStack, closing
from functools import partial
from itertools import cycle
from statistics import median

import pytest

from hil.nodes import adar1000_nodes, open_phy
from testbed.bench import hardware
from testbed.core.board_config import NODES
from testbed.drivers.adar1000_bus import Write, open_bus
from testbed.drivers.adar1000_registers import SCRATCH
from testbed.drivers.bridge import Bridge
from testbed.nodes.sampler import LONGEST_ROW
from testbed.nodes.shared_settings import radio_settings
from testbed.phy.burst_meter import CAPTURE
from testbed.phy.codebook import Codebook

_LONG_CAPTURE = 2**17
_BYTES_A_SAMPLE = 4
_SDO_OFF = bytes(4)  # a frame that changes nothing


def median_s(now_s, work, repeats=21):
    """Return the median time of `work`. Its first call may connect, so that is not timed."""
    work()
    times_s = []
    for _ in range(repeats):
        started_s = now_s()
        work()
        times_s.append(now_s() - started_s)
    return median(times_s)


def require_within_timeout(bench, what, time_s):
    """Fail unless a request takes under a tenth of `device_timeout_s`."""
    assert time_s < bench.device_timeout_s / 10, f"{what} is slow: raise device_timeout_s"


def test_attribute_latency(bench, now_s, figures):
    """Time one request. The emulator gets the array hosts' figure, as sweeps wait for those."""
    radios_s, hosts_s = [], []
    for node in NODES:
        with open_phy(bench, node) as phy:
            mode = phy.find_channel("voltage0").attrs["gain_control_mode"]
            radios_s.append(median_s(now_s, partial(getattr, mode, "value")))
        figures.add(f"an attribute of the {node.upper()}'s radio, s", radios_s[-1])
    for node in adar1000_nodes(bench):
        station = bench.station(node)
        if station.board.serial_port is None:
            chips = station.board.wiring(station.array.elements)
            with closing(open_bus(node, station.board.uri, chips, bench.device_timeout_s)) as bus:
                hosts_s.append(median_s(now_s, partial(bus.write, [Write(chips[0], SCRATCH, 0)])))
            figures.add(f"a register of the {node.upper()}'s array, s", hosts_s[-1])
    figures.add_emulator_setting("attribute_s", max(hosts_s or radios_s))
    require_within_timeout(bench, "an attribute", max(hosts_s + radios_s))


def test_bridge_latency(bench, now_s, figures):
    """Time one exchange with each bridge, and one of its SPI frames."""
    ports = {node: bench.station(node).board.serial_port for node in adar1000_nodes(bench)}
    if not any(ports.values()):
        pytest.skip("this bench has no bridge")
    frames_s, exchanges_s = [], []
    for node, port in ports.items():
        if port:
            with closing(Bridge(node, port, bench.device_timeout_s)) as bridge:
                frames_s.append(bridge.frame_s())
                exchanges_s.append(median_s(now_s, partial(bridge.transfer, [_SDO_OFF])))
    figures.add_emulator_setting("frame_s", max(frames_s))
    figures.add_emulator_setting("serial_s", max(exchanges_s) - max(frames_s))
    require_within_timeout(bench, "the bridge", max(exchanges_s))


def test_buffer_latency(bench, now_s, figures):
    """A capture takes a fixed time, its own length, and the time to move its bytes."""
    with closing(hardware.radio_of(bench, "ms")) as radio:
        rate_hz = radio.configure(radio_settings(bench, bench.ms.rx_gain_db)).sample_rate_hz
        short_s, long_s = (
            median_s(now_s, partial(radio.capture, count), repeats) - count / rate_hz
            for count, repeats in ((CAPTURE, 21), (_LONG_CAPTURE, 3))
        )
    sample_s = max(long_s - short_s, 1e-9) / (_LONG_CAPTURE - CAPTURE)
    figures.add_emulator_setting("buffer_s", short_s - CAPTURE * sample_s)
    sample_bytes = _BYTES_A_SAMPLE * len(bench.ms.radio.channels)
    figures.add_emulator_setting("radio_bytes_per_s", sample_bytes / sample_s)
    # The MS speaks to the BS once a row, and the BS mutes if it hears nothing for too long.
    assert LONGEST_ROW * short_s < bench.link.silence_s / 2, "raise link.silence_s"


def test_beam_switch_time(bench, now_s, figures):
    """A whole row of beam changes must end well before the BS would mute."""
    for node in NODES:
        if bench.station(node).has_board:
            time_s = _switch_s(bench, node, now_s)
            figures.add(f"a change of the {node.upper()}'s beam, s", time_s)
            assert LONGEST_ROW * time_s < bench.link.silence_s / 2, "raise link.silence_s"


def _switch_s(bench, node, now_s):
    """Two beams are enough, and spare the time of loading them all."""
    codebook = Codebook.of(bench.station(node).array, bench.signal.carrier_hz).weights[:2]
    with ExitStack() as stack:
        _, array = hardware.open_node(bench, node, stack)
        array.load(codebook)
        beams = cycle(range(len(codebook)))
        return median_s(now_s, lambda: array.select(next(beams)))
