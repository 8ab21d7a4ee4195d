"""Reads the file that `extract --vocabulary` names."""

from pathlib import Path

from apkscan.errors import UsageError, blaming
from apkscan.features.vocabulary import is_feature

MOST_FEATURES = 20_000


def read_feature_list(file: Path) -> list[str]:
    """One `KIND:NAME` a line. Empty lines and `#` comments are skipped."""
    with blaming(file):
        lines = file.read_text("utf-8-sig").splitlines()
    features = []
    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip(' \t\xa0",;'):
            kind, _, name = text.partition(":")
            features.append(f"{kind.strip().lower()}:{name.strip()}")
            if not is_feature(features[-1]) or any(c in name.strip() for c in " \t,;"):
                expected = "one permission:NAME, intent:NAME or api:NAME"
                raise UsageError(f"{file}, line {number}: expected {expected}, not {text[:80]!r}")
    if not 0 < len(features) <= MOST_FEATURES:
        raise UsageError(f"{file}: {len(features):,} features; expected 1 to {MOST_FEATURES:,}")
    return features
