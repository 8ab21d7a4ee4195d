"""Builds as bare facts, and the gate's steps over them, for tests that need no package file."""

import io
from itertools import count

import msgspec
from msgspec import structs

from apkscan.baselines.approval import approvals
from apkscan.baselines.comparison import against
from apkscan.baselines.entry import entry_of
from apkscan.baselines.file import encode_baseline, read_baseline
from apkscan.baselines.lookup import Baseline
from apkscan.model.app import App
from apkscan.model.code import Site
from apkscan.model.coverage import watch_list
from apkscan.model.facts import Fact, matcher
from apkscan.model.kinds import KINDS
from apkscan.model.records import Component, Host, Library, Secret, Signer
from apkscan.reading.code.search import Sightings
from apkscan.reading.libraries.catalogue import catalogue
from apkscan.rules.matching import bare_result
from apkscan.rules.rules import load_rules
from apkscan.scanning.criteria import load_judge

APP = "org.example.app"
P = "android.permission."
SEND = "android.telephony.SmsManager.sendTextMessage"
LOAD = "dalvik.system.DexClassLoader.<init>"
ABORT = "android.content.BroadcastReceiver.abortBroadcast"
GESTURE = "android.accessibilityservice.AccessibilityService.dispatchGesture"
#: What a table of format 1 has.
THREE_LISTS = dict.fromkeys(KINDS.keys() - {"permissions", "intents", "apis"}) | {"row": True}
_hashes = count()


def library(name):
    """A catalogued SDK by its id, or a namespace."""
    if isinstance(name, Library):
        return name
    if sdk := catalogue().sdks.get(name):
        return Library(sdk.id, sdk.name, sdk.category, packages=sdk.packages)
    return Library(name, name, "unknown", packages=(name,))


def signer(letter, *earlier):
    return Signer(letter * 64, f"CN={letter}", ("v3",), tuple(old * 64 for old in earlier))


def secret(digit, place="assets/key.pem"):
    return Secret(f"private-key:{digit * 12}", "private-key", (place,))


def host(name, cleartext=False):
    return Host(name, cleartext, ("classes.dex",))


def component(name, kind="service", exported=True, guard="", protection=None):
    name = APP + name if name.startswith(".") else name
    protection = protection or ("signature" if guard else "none")
    return Component(name, kind, exported, guard and P + guard, protection)


def sender(*classes, **more):
    """A build in which these classes send SMS."""
    libraries = {name.rpartition(".")[0] for name in classes if name.startswith("com.")}
    facts = {"permissions": ["SEND_SMS"], "calls": {SEND: classes}, "libraries": sorted(libraries)}
    return facts | more


def examined(rules, calls=(), code=(), row=False, verdict="benign", gaps=(), **facts):
    """`calls` maps APIs to classes. `code` has `string:`, `class:` and inherited `api:` facts."""
    calls = dict(calls)
    stated = dict.fromkeys(KINDS, ()) | {
        "path": "app.apk",
        "sha256": f"{next(_hashes):064x}",
        "status": "ok",
        "package": APP,
        "target_sdk": 34,
        "signature": "verified" if facts.get("signers") else "unsigned",
        "implied_permissions": None,
        "obfuscation": "none",
        "app_label": "",
        "billing_version": "",
        "watched": watch_list(),
        "apis": [api for api in calls if f"api:{api}" not in code],
    }
    stated |= facts
    if stated["permissions"]:
        stated["permissions"] = [n if "." in n else P + n for n in stated["permissions"]]
    if stated["libraries"]:
        stated["libraries"] = list(map(library, stated["libraries"]))
    app = App(**{k: tuple(v) if isinstance(v, list) else v for k, v in stated.items()})
    if app.status == "error":
        return bare_result(App(path=app.path, status="error", error="cut off"))
    sightings = None if row else _searched(rules.query(app), calls, code, dict(gaps))
    return structs.replace(rules.examine(app, sightings), verdict=verdict)


def _searched(query, calls, code, gaps):
    def names(prefix):
        return [fact.removeprefix(prefix) for fact in code if fact.startswith(prefix)]

    return Sightings(
        sites={
            Fact("api", api): tuple(Site(name, "run") for name in calls[api])
            for api in filter(matcher(query.apis), calls)
        },
        strings={p for p in query.strings if any(map(matcher(frozenset([p])), names("string:")))},
        classes=set(filter(matcher(query.classes), names("class:"))),
        **gaps,
    )


def stored(results, form, rules):
    """A baseline, after a round trip through its form."""
    if form == "package":
        entries = [entry_of(result) for result in results if result.observed]
        return Baseline(
            "old", form, entries, [r for r in results if not r.observed], len(results) > 1
        )
    if form == "report":
        content = msgspec.json.encode({"schema_version": 1, "results": results})
    else:
        content = encode_baseline(
            approval.entry for approval in approvals({"": results}, [], rules)
        )
    return read_baseline(io.BytesIO(content), "old")


class Gate:
    """Call it with a build's facts and its baseline's: one build's, a list, or a `Baseline`."""

    def __init__(self, folder, form="report"):
        self.folder, self.form = folder, form

    def load(self, policy=None, rules=None, fail_on=None, has_baseline=True):
        rule_files = [self._file("rules.toml", rules)] if rules else []
        policy_file = self._file("policy.toml", policy) if policy is not None else None
        return load_judge(load_rules(rule_files), policy_file, fail_on, has_baseline)

    def __call__(
        self, new, old=None, policy=None, rules=None, fail_on=None, old_rules=None, variant=""
    ):
        self.judge = judge = self.load(policy, rules, fail_on, old is not None)
        result = examined(judge.rules, **new)
        if old is not None:
            if not isinstance(old, Baseline):
                then = self.load(rules=rules if old_rules is None else old_rules).rules
                builds = [old] if isinstance(old, dict) else old
                old = stored([examined(then, **facts) for facts in builds], self.form, then)
            result = against(old, result, judge.rules, variant)
        return judge.judged(result)

    def _file(self, name, text):
        (self.folder / name).write_text(text, "utf-8")
        return self.folder / name


def failures(result):
    """Each open violation, as its id and then its subject or library."""
    open_ones = (found for found in result.violations if not found.accepted)
    return [" ".join(filter(None, [v.id, v.subject or v.library])) for v in open_ones]


def unchecked(result):
    return {name for entry in result.unchecked for name in entry.ids}


def finding(result, rule_id):
    return next((found for found in result.findings if found.id == rule_id), None)


def rule(*groups, id="mine", severity="high", more=""):
    needs = msgspec.json.encode([[g] if isinstance(g, str) else g for g in groups]).decode()
    head = f'[[rule]]\nid = "{id}"\nseverity = "{severity}"\ntitle = "Mine"\nadvice = "Look."\n'
    return f"{head}needs = {needs}\n{more}\n"


def accept(**keys):
    lines = (f'{key} = "{value}"\n' for key, value in ({"reason": "reviewed"} | keys).items())
    return "[[accept]]\n" + "".join(lines)
