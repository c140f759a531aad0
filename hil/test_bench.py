"""Checks that the boards do what the drivers count on. Keep people out of the link meanwhile."""

import numpy as np
import pytest

import testbed
from hil.nodes import UNHEARD_DB, adar1000_nodes, open_nodes
from testbed.core.bench_file import change_bench
from testbed.core.board_config import NODES
from testbed.core.devices import Stager
from testbed.drivers.adar1000_registers import RAM_BEAMS
from testbed.nodes.shared_settings import radio_settings

_RAM_TOLERANCE = 0.15  # of the strongest beam's amplitude
_KERNEL_BLOCKS = 4


def test_identity(bench):
    """`doctor` passes, and reaches every board."""
    checks = testbed.doctor(bench)["checks"]
    assert [check for check in checks if not check["ok"]] == []
    boards = [f"{node}_radio" for node in NODES] + [f"{n}_array" for n in adar1000_nodes(bench)]
    assert set(boards) <= {check["name"] for check in checks}, "give every board its address"


def test_registers(nodes):
    """Setting an array up reads its registers back. They must survive every beam being used."""
    for node in NODES:
        if nodes.bench.station(node).has_board:
            for beam in range(len(nodes.codebooks[node])):
                nodes.arrays[node].select(beam)
            nodes.arrays[node].check()


def test_temperature(nodes, figures):
    """Each ADAR1000 reports a temperature that a working chip could have."""
    if not (with_chips := adar1000_nodes(nodes.bench)):
        pytest.skip("this bench has no ADAR1000")
    for node in with_chips:
        station = nodes.bench.station(node)
        temperatures_c = nodes.arrays[node].identity().get("temperature_c", [])
        assert len(temperatures_c) == len(station.board.wiring(station.array.elements))
        figures.add(f"{node.upper()}'s hottest chip, C", float(max(temperatures_c)))
        assert all(-40 < each < 125 for each in temperatures_c), "no working chip is at that"


def test_noise_floor(nodes, figures):
    """The noise follows the gain, leaves room for a signal, and holds no PSS."""
    nodes.arrays["ms"].select(0)
    gain_db = nodes.bench.ms.rx_gain_db
    lower_dbfs, floor_dbfs = (_noise_dbfs(nodes, each) for each in (max(gain_db - 10, 0), gain_db))
    figures.add(f"noise at {gain_db:g} dB of gain, dBFS", floor_dbfs)
    assert floor_dbfs > lower_dbfs + 2, "the converter's noise hides the rest: raise ms.rx_gain_db"
    assert floor_dbfs < -25, "little room is left for signal: lower ms.rx_gain_db"
    heard = [nodes.snr_db() > UNHEARD_DB for _ in range(20)]
    assert not any(heard), "a PSS is heard with the BS silent"


def _noise_dbfs(nodes, gain_db):
    nodes.radios["ms"].configure(radio_settings(nodes.bench, gain_db))
    return float(10 * np.log10(np.var(nodes.radios["ms"].capture(2**14)) + 1e-20))


def test_ram_against_registers(bench, figures):
    """Each beam is as strong fetched from RAM, as in a sweep, as written out, as in calibration."""
    if not (with_chips := adar1000_nodes(bench)):
        pytest.skip("this bench has no ADAR1000")
    from_ram = change_bench(bench, {f"{node}.board.beams_from": "ram" for node in with_chips})
    with open_nodes(from_ram) as nodes:
        best, bad = nodes.aim(), []
        for node in with_chips:
            # Someone who walks past spoils one comparison, and bad RAM spoils them all.
            for _ in range(3):
                if (mismatch := _ram_mismatch(nodes, node)) < _RAM_TOLERANCE:
                    break
            else:
                bad.append(node)
            figures.add(f"{node.upper()}'s RAM against registers, of top amplitude", mismatch, 0)
            nodes.arrays[node].apply(nodes.codebooks[node][best[node]])
    figures.add_emulator_setting("ram_fetch", "bad" if bad else "sound")
    for node in bad:
        figures.add_setting(f"{node}.board.beams_from", "registers", "ram")
    in_use = [node for node in bad if bench.station(node).board.beams_from == "ram"]
    assert not in_use, 'these nodes fetch wrong beams: set their board.beams_from = "registers"'


def _ram_mismatch(nodes, node):
    array, codebook = nodes.arrays[node], nodes.codebooks[node][:RAM_BEAMS]
    # In a shuffled order: neighbours are too alike to show that one was fetched for the other.
    beams = np.random.default_rng(0).permutation(len(codebook))
    fetched, written = (
        np.sqrt(powers.clip(min=0))
        for powers in (
            nodes.powers(array.select, beams.tolist()),
            nodes.powers(array.apply, codebook[beams]),
        )
    )
    return float(np.abs(fetched - written).max() / written.max())


def test_stale_buffer_depth(nodes, figures):
    """No capture holds samples from before a change of beam."""
    nodes.discards = _KERNEL_BLOCKS  # the beams must be found even if captures are stale
    best, worst = nodes.best_and_worst()
    array, codebook, depths = nodes.arrays["ms"], nodes.codebooks["ms"], []
    for _ in range(3):
        array.apply(codebook[best])
        midway_db = [nodes.snr_db() for _ in range(6)][-1] - 4
        array.apply(codebook[worst])
        depths.append(sum(nodes.snr_db() > midway_db for _ in range(6)))
    figures.add("captures that predate a beam change", max(depths), 0)
    assert max(depths) == 0, "captures are stale, so readings would get the wrong beam"


def test_staging(nodes):
    """Sweeps fetch the next beam during a capture, which must not see it."""
    if not isinstance(nodes.arrays["ms"], Stager):
        pytest.skip("this array stages no beams")
    best, worst = nodes.best_and_worst()
    before_db = nodes.snr_db(best)
    nodes.arrays["ms"].stage(worst)
    assert nodes.snr_db() == pytest.approx(before_db, abs=2), "a fetch shows before its latch"
    assert nodes.snr_db(worst) < before_db - 4, "a staged beam does not show once it is latched"
