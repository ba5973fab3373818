"""Markdown tables, and the formatting of their numbers."""


def format_milliseconds(seconds):
    milliseconds = seconds * 1e3
    return f"{milliseconds:,.0f}" if seconds >= 0.1 else f"{milliseconds:.3g}"


def format_ratio(ratio):
    if ratio >= 20:
        return f"{ratio:,.0f}x"
    if ratio >= 2:
        return f"{ratio:.1f}x"
    return f"{ratio:.2f}x"


def format_count(count):
    """Format ``count`` as 600, 50k or 5M, rounding down."""
    if count >= 1_000_000:
        return f"{count // 1_000_000}M"
    if count >= 1_000:
        return f"{count // 1_000}k"
    return str(count)


def format_comparison(seconds, peer_seconds):
    """Return three cells: our milliseconds, the peer's milliseconds, and our speedup."""
    return (
        format_milliseconds(seconds),
        format_milliseconds(peer_seconds),
        format_ratio(peer_seconds / seconds),
    )


def print_header(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
