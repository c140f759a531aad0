import pytest

from testbed.core.bench_file import load_bench, profiles
from testbed.core.errors import InputError
from tests.benches import ROOT, small_bench_file

CLEAN = '[bs]\nbeamforming = "digital"\ntx_gain_db = -30\n'


@pytest.mark.parametrize("name", [*profiles(), ROOT / "examples/canyon.toml"])
def test_shipped_benches_load(name):
    assert load_bench(name).backend == "sim"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.upper().encode(),
        CLEAN.replace("-30", '"-30"').encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    clean = load_bench(small_bench_file(tmp_path, CLEAN))
    (tmp_path / "bench.toml").write_bytes(saved)
    assert load_bench(tmp_path / "bench.toml") == clean


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("bs.tx_gain_db = 3", "bs.tx_gain_db is 3; allowed -89.75 to 0"),
        ("bs.tx_gain = -3", "bs.tx_gain is -3; no such setting: did you mean tx_gain_db?"),
        ("bs.tx_gain_db = nan", "bs.tx_gain_db is nan; allowed -89.75 to 0"),
        ("bs.tx_gain_db = -3,5", "line 1 is 'bs.tx_gain_db = -3,5'; that is not TOML"),
        ("bs.array.elements = true", "bs.array.elements is True; this setting is not a switch"),
        ("bs.array.elements = 2.5", "bs.array.elements is 2.5; it should be a valid integer"),
        ("bs = 4", "bs is 4; it should be a table"),
        ("signal.carrier_hz = 28", "signal.carrier_hz is 28; allowed 70000000 to"),
        ("signal.scs_khz = 60", "signal.scs_khz is 60; it should be 15, 30 or 120"),
        ("signal.scs_khz = 15", "signal.scs_khz is 15; two clocks within 25 ppm can be 93"),
        ('backend = "simm"', "backend is 'simm'; it should be 'sim'"),
        ("bs.tx_gain_db = -3", "bs.tx_gain_db is -3.0; max_tx_gain_db caps it at -10"),
        ('ms.radio.uri = "ip:"', "ms.radio.uri is 'ip:'; write it as"),
        ("ms.converter.if = 1", "ms.converter.if is 1; no such setting"),
        ('ms.board.chips = [{ label = "a", elements = [0, 1] }]', "0 to 7, exactly once"),
        ("bs.board.amplifiers.pa_on_v = 0", "pa_on_v is 0; allowed -4.8 to -0.6"),
        ('experiment.schemes = ["my.py"]', "experiment.schemes.0 is 'my.py'; give a name such"),
        ('link.address = "127.0.0.1"', "link.address is '127.0.0.1'; write it as tcp://HOST:PORT"),
        ("trigger.threshold_se = 12", "trigger.threshold_se is 12.0; no link can exceed se_max"),
        ("sim.room.size_m = [4, 4]", "sim.room.ms.route_m is (6.5, 1.8); move it inside the room"),
        ("sim.room.blockers = [{ speed = 1 }]", "blockers.0.speed is 1; no such setting: did you"),
        ('sim.channel = "trace"', "sim.trace.file is missing"),
        ("bs.array.beams = 1024\nms.array.beams = 1024", "over 65536 pairs"),
        ("seed = 1\nSeed = 2", "Seed is 2; it is given twice"),
        ('source = "x"', "source is 'x'; no such setting"),
        ("format_version = 2", "format_version is 2; this release reads version 1"),
        ("# nothing", "has no settings"),
        pytest.param("#" * 1_000_001, "is over 1000000 characters", id="huge"),
    ],
)
def test_a_wrong_setting_is_named_with_its_value_and_remedy(tmp_path, text, words):
    with pytest.raises(InputError) as refusal:
        load_bench(small_bench_file(tmp_path, text))
    assert str(refusal.value).startswith(str(tmp_path / "bench.toml"))
    assert words in str(refusal.value)


def test_every_wrong_setting_is_listed_at_once(tmp_path):
    with pytest.raises(InputError) as refusal:
        load_bench(small_bench_file(tmp_path, "seed = -1\nms.rx_gain_db = 99\ncolour = 1"))
    assert len(str(refusal.value).splitlines()) == 3


def test_utf_16_is_named_as_the_cause(tmp_path):
    (tmp_path / "bench.toml").write_text(CLEAN, "utf-16")
    with pytest.raises(InputError, match="in UTF-8"):
        load_bench(tmp_path / "bench.toml")


def test_paths_are_relative_to_the_bench_file_and_a_trace_selects_its_channel(tmp_path):
    bench = load_bench(small_bench_file(tmp_path, 'sim.trace.file = "walks.npz"'))
    assert (bench.sim.channel, bench.sim.trace.file) == ("trace", tmp_path / "walks.npz")
