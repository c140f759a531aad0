"""The codebooks that give a model's beam numbers their meaning."""

from typing import NamedTuple, Self

from testbed.core.config import Bench
from testbed.core.errors import bad_value
from testbed.phy.codebook import codebook_id


class Codebooks(NamedTuple):
    bs_beams: int
    ms_beams: int
    bs_codebook: str
    ms_codebook: str

    @classmethod
    def of(cls, bench: Bench) -> Self:
        ids = (codebook_id(node.array, bench.signal.carrier_hz) for node in (bench.bs, bench.ms))
        return cls(*bench.grid, *ids)

    def require(self, source: object, bench: Bench, bench_name: object, remedy: str) -> None:
        for field, ours, theirs in zip(self._fields, self, self.of(bench), strict=True):
            if ours != theirs:
                raise bad_value(source, field, ours, f"{bench_name} has {theirs}, so {remedy}")
