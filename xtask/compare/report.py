"""Measurements as a Markdown table and as an SVG chart."""

import statistics
from dataclasses import astuple, dataclass
from html import escape


@dataclass(frozen=True)
class Timing:
    median_ms: float
    load_ms: float
    memory_mb: float

    def best_with(self, other: "Timing") -> "Timing":
        return Timing(*map(min, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Result:
    """One model at one number of threads."""

    tenfold: Timing
    peers: dict[str, Timing]

    def ratio(self, figure: str) -> float:
        return float(getattr(self.tenfold, figure) / min(getattr(peer, figure) for peer in self.peers.values()))

    def cells(self) -> list[str]:
        name, peer = min(self.peers.items(), key=lambda item: item[1].median_ms)
        return [f"{self.tenfold.median_ms:.4g}", f"{peer.median_ms:.4g} {name}", f"{self.ratio('median_ms'):.2f}"]


# By model, then by number of threads.
Results = dict[str, dict[int, Result]]


def threads_of(results: Results) -> list[int]:
    return list(next(iter(results.values())))


def counted(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def table(results: Results) -> str:
    """Load time and memory are those at the first number of threads."""
    counts = threads_of(results)
    heads = [head for count in counts for head in (f"ms, {counted(count)}", "Best peer", "Ratio")]
    rows = [["Model", *heads, "Load", "Memory"], ["---"] * (len(heads) + 3)]
    for model, own in results.items():
        loading = [f"{own[counts[0]].ratio(figure):.2f}" for figure in ("load_ms", "memory_mb")]
        rows.append([model, *(cell for count in counts for cell in own[count].cells()), *loading])

    def mean(count: int, figure: str) -> str:
        return f"**{statistics.geometric_mean(own[count].ratio(figure) for own in results.values()):.2f}**"

    means = [cell for count in counts for cell in ("", "", mean(count, "median_ms"))]
    rows.append(["geometric mean", *means, mean(counts[0], "load_ms"), mean(counts[0], "memory_mb")])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(results: Results) -> str:
    """A bar for each ratio of latencies, and a line where tenfold equals the best peer."""
    counts = threads_of(results)
    colours = ["#2b6cb0", "#90b8e0", "#2f855a", "#9ae6b4"]
    left = 190
    top = 58
    bar = 10
    pitch = bar * len(counts) + 6
    unit = 480 / max(1.0, *(result.ratio("median_ms") for own in results.values() for result in own.values()))
    height = top + pitch * len(results) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20" font-size="14">Latency of tenfold over that of the best peer; shorter is faster</text>',
    ]
    for series, count in enumerate(counts):
        colour = colours[series % len(colours)]
        x = left + 90 * series
        parts.append(f'<rect x="{x}" y="34" width="10" height="10" fill="{colour}"/>')
        parts.append(f'<text x="{x + 14}" y="43" font-size="11">{counted(count)}</text>')
        for row, own in enumerate(results.values()):
            ratio = own[count].ratio("median_ms")
            y = top + row * pitch + series * bar
            parts.append(f'<rect x="{left}" y="{y}" width="{ratio * unit:.0f}" height="{bar - 1}" fill="{colour}"/>')
            parts.append(f'<text x="{left + ratio * unit + 4:.0f}" y="{y + 8}" font-size="9">{ratio:.2f}</text>')
    for row, model in enumerate(results):
        y = top + row * pitch + pitch // 2
        parts.append(f'<text x="{left - 8}" y="{y}" font-size="12" text-anchor="end">{escape(model)}</text>')
    parts.append(f'<path d="M{left + unit:.0f} {top - 8}V{height - 8}" stroke="#c53030" stroke-dasharray="4 3"/>')
    parts.append(f'<text x="{left + unit:.0f}" y="43" font-size="11" text-anchor="middle">best peer</text>')
    return "\n".join([*parts, "</svg>\n"])
