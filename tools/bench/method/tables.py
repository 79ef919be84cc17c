"""Figures as text."""


def time_text(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    unit, scale = ("ns", 1e9) if abs(seconds) < 1e-6 else ("µs", 1e6) if abs(seconds) < 1e-3 else ("ms", 1e3)
    number = float(seconds) * scale
    return f"{number:.{(abs(number) < 99.95) + (abs(number) < 9.995)}f} {unit}"


def ratio_text(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else "-"


def error_text(error: float | None) -> str:
    return "-" if error is None else f"{error:.1e}"


class Table:
    """Prints its rows as they come, and keeps them for the docs. The first column holds names, and the rest figures."""

    def __init__(self, *header: str, name_width: int = 24) -> None:
        self.rows: list[list[str]] = []
        self._widths = [name_width, *(max(len(title), 8) + 2 for title in header[1:])]
        print()
        self.add(*header)

    def add(self, name: str, *cells: str) -> None:
        self.rows.append([name, *cells])
        figures = "".join(f" {cell:>{width}}" for cell, width in zip(cells, self._widths[1:], strict=True))
        print(f"{name:<{self._widths[0]}}{figures}".rstrip(), flush=True)

    def add_means(self, count: int, *means: float | None) -> None:
        """One for each column of ratios."""
        left = iter(means)
        cells = [ratio_text(next(left)) if title in ("ratio", "evicted") else "" for title in self.rows[0][1:]]
        if count > 1:
            self.add(f"geometric mean of {count}", *cells)
