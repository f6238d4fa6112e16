"""A line for each row, and which goals it misses."""

import math

from benchmarks.timing import Cost, Row

_NEGLIGIBLE_SECONDS = 50e-6
_NEGLIGIBLE_MEGABYTES = 8
"""The system counts memory in pages of up to 2 MB, so less than this says little."""
_GROWTH_FROM = 100_000
_MOST_GROWTH = {"time": 15, "memory": 11}
"""For ten times the points."""

HEADING = f"{'':44}{'points':>11}{'ms':>11}{'MB':>7}{'lead':>8}  the fastest peer; growth for 10 times the points"


class Report:
    def __init__(self) -> None:
        self.missed: list[str] = []
        self._last: dict[str, Row] = {}

    def line(self, row: Row) -> str:
        ours, remarks, lead, faults = row.ours, [], "", []
        if row.peers:
            peer, cost = min(row.peers.items(), key=lambda pair: pair[1].seconds)
            lead = f"{cost.seconds / ours.seconds:.{2 * (cost.seconds < 100 * ours.seconds)}f}x"
            remarks.append(f"{peer} {_milliseconds(cost.seconds)} ms, {_megabytes(cost)} MB".removesuffix(",  MB"))
            faults += ["lead"] * (ours.seconds * row.goal > cost.seconds + _NEGLIGIBLE_SECONDS)
        if growth := self._growth(row):
            remarks.append(", ".join(f"{factor:.1f}x {what}" for what, factor in growth.items()))
            faults += [what for what, factor in growth.items() if factor > _MOST_GROWTH[what]]
        remarks += [row.note, faults and f"MISSED: {', '.join(faults)}"]
        size = f"{row.size:,}" if row.size else ""
        figures = f"{row.name:44}{size:>11}{_milliseconds(ours.seconds):>11}{_megabytes(ours):>7}{lead:>8}"
        line = f"{figures}  {'; '.join(filter(None, remarks))}".rstrip()
        self.missed += [line] * bool(faults)
        return line

    def _growth(self, row: Row) -> dict[str, float]:
        before, self._last[row.name] = self._last.get(row.name), row
        if not (before and before.size and row.size and _GROWTH_FROM <= before.size < row.size):
            return {}
        factors = {
            "time": row.ours.seconds / before.ours.seconds,
            "memory": max(row.ours.megabytes, _NEGLIGIBLE_MEGABYTES)
            / max(before.ours.megabytes, _NEGLIGIBLE_MEGABYTES),
        }
        return {
            what: factor ** (1 / math.log10(row.size / before.size)) for what, factor in factors.items() if factor > 0
        }


def _megabytes(cost: Cost) -> str:
    return "" if math.isnan(cost.megabytes) else f"{max(cost.megabytes, 0):,.0f}"


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{min(max(-math.floor(math.log10(seconds)) - 1, 0), 3)}f}"
