"""How numbers are written for people."""


def format_value(value: float) -> str:
    """Three significant digits, or the whole part if that is longer."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.3g}"
    exponent = int(f"{value:.2e}".partition("e")[2])  # After rounding, so that 99.99 has no decimal.
    return f"{value:,.{max(0, 2 - exponent)}f}"


def format_ratio(ratio: float) -> str:
    if ratio >= 10:
        return f"{format_value(ratio)}x"
    return f"{ratio:.2f}x" if ratio >= 0.01 else f"{ratio:.1g}x"
