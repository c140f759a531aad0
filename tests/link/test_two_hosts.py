"""A BS and an MS in two network namespaces of this test's own, joined by one cable."""

import json
import secrets
import shutil
import subprocess
import sys

import pytest

import testbed
from tests.benches import SMALL

ADDRESSES = {"bs": "192.0.2.1", "ms": "192.0.2.2"}  # reserved for documentation


def ip(*arguments):
    return subprocess.run(["ip", *arguments], capture_output=True, check=True)


@pytest.fixture
def hosts():
    names, made = {node: f"tb-{node}-{secrets.token_hex(3)}" for node in ADDRESSES}, []
    try:
        try:
            for name in names.values():
                ip("netns", "add", name)
                made.append(name)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("making network namespaces needs iproute2 and root")
        far_end = "peer", "name", "wire", "netns", names["ms"]
        ip("-n", names["bs"], "link", "add", "wire", "type", "veth", *far_end)
        for node, name in names.items():
            ip("-n", name, "address", "add", f"{ADDRESSES[node]}/24", "dev", "wire")
            ip("-n", name, "link", "set", "wire", "up")
        yield {
            node: ["ip", "netns", "exec", name, sys.executable, "-m", "testbed"]
            for node, name in names.items()
        }
    finally:
        for name in made:
            ip("netns", "delete", name)


def test_each_host_needs_only_its_own_files_and_a_stranger_is_not_served(hosts, tmp_path):
    link = f'[link]\naddress = "tcp://{ADDRESSES["bs"]}:5570"\nkeys = "."\nrejoin_s = 1'
    for owner in ("ours", "theirs"):
        testbed.make_keys(tmp_path / owner)
    for host, files in {
        "bs": ("ours/bs.key_secret", "ours/ms.key"),
        "ms": ("ours/ms.key_secret", "ours/bs.key"),
        "stranger": ("theirs/ms.key_secret", "ours/bs.key"),
    }.items():
        (tmp_path / host).mkdir()
        (tmp_path / host / "bench.toml").write_text(SMALL.replace("[link]", link))
        for file in files:
            shutil.copy(tmp_path / file, tmp_path / host)

    def sweep(host):
        command = [*hosts["ms"], "sweep", "bench.toml", "--json"]
        return subprocess.run(command, cwd=tmp_path / host, capture_output=True, timeout=60)

    serve = [*hosts["bs"], "bs", "bench.toml", "--json"]
    with subprocess.Popen(serve, cwd=tmp_path / "bs", stdout=-1, stderr=-1) as bs:
        try:
            assert ADDRESSES["bs"] in json.loads(bs.stdout.readline())["address"]
            refused, served = sweep("stranger"), sweep("ms")
        finally:
            bs.terminate()
        assert bs.communicate(timeout=30)[1].count(b"transmitting for an MS") == 1
    assert (refused.returncode, b"link.keys" in refused.stderr) == (1, True)
    assert json.loads(served.stdout)["best"]["snr_db"] > 10
