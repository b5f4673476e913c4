"""CI only checks that each benchmark runs, so it sets CARDIOBAYES_SMALL_BENCHES."""

import os


def sizes(*ascending):
    """These sizes of a problem, or only the first where small benchmarks are asked for."""
    return list(ascending[:1] if os.environ.get("CARDIOBAYES_SMALL_BENCHES") else ascending)
