"""Checks what apkscan reads against aapt2 and androguard: python scripts/bench/parity.py [APK...]

Needs aapt2, and takes minutes: androguard builds its cross-references for every app.
"""

import sys
from pathlib import Path

from real_apks import real_apks

from apkscan import read_app
from apkscan.gate.findings import RuleSet
from apkscan.gate.rules import load_rules
from apkscan.reading.inspection import Probe, Wanted

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import oracles

# The sensitive APIs, and two that are called from all kinds of code.
TRACED = RuleSet(load_rules()).apis | {"java.lang.reflect.Method.invoke", "android.util.Log.w"}


def differences(path):
    app = read_app(path, Probe(lambda _: Wanted(TRACED, ())))
    pairs = {
        "permissions": (list(app.permissions), oracles.aapt2_permissions(path)),
        "intents": (list(app.intents), oracles.androguard_intents(path)),
        "apis": (list(app.apis), oracles.androguard_apis(path)),
        "signers": ({s.sha256 for s in app.inspection.signers}, oracles.androguard_signers(path)),
        "callers": (oracles.our_callers(app), oracles.androguard_callers(path, TRACED)),
    }
    return [name for name, (ours, theirs) in pairs.items() if ours != theirs]


if __name__ == "__main__":
    failed = False
    for apk in sys.argv[1:] or real_apks():
        differing = differences(apk)
        failed |= bool(differing)
        print(f"{Path(apk).name}: {'differs in ' + ', '.join(differing) if differing else 'equal'}")
    sys.exit(failed)
