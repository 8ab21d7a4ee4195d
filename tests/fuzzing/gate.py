"""The reader of baselines, and the comparison with whatever it accepts."""

from io import BytesIO

import msgspec

from apkscan.baselines.approval import approvals
from apkscan.baselines.comparison import against
from apkscan.baselines.file import encode_baseline, read_baseline
from apkscan.errors import UsageError
from apkscan.rules.rules import load_rules
from apkscan.scanning.criteria import load_judge
from gate_factory import component, examined, secret, sender, signer

JUDGE = load_judge(load_rules(), None, None, True)
FACTS = {"components": [component(".S")], "signers": [signer("a")], "secrets": [secret("1")]}
OLD = [examined(JUDGE.rules, **sender("com.acme.Sms", path=p, **FACTS)) for p in ("a-1.0", "a-1.1")]
NEW = examined(JUDGE.rules, **sender("a.b", "com.bolt.Sms"))
FIRST_RELEASE = msgspec.structs.replace(OLD[0], observed=None)


def baseline(content):
    try:
        stored = read_baseline(BytesIO(content), "old")
    except (ValueError, UsageError):
        return
    JUDGE.judged(against(stored, NEW, JUDGE.rules))


SEEDS = [
    encode_baseline(approval.entry for approval in approvals({"": OLD}, [], JUDGE.rules)),
    *(msgspec.json.encode({"schema_version": 1, "results": r}) for r in (OLD, [FIRST_RELEASE])),
]
TARGETS = {"baseline": (baseline, SEEDS)}
