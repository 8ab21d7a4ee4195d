"""The rules that raise the verdict, applied where no findings are asked for."""

from functools import cache

from apkscan.model.app import App
from apkscan.rules.facts import Facts
from apkscan.rules.matching import RuleSet
from apkscan.rules.rules import load_rules


def behaviours_of(app: App) -> tuple[str, ...]:
    """The ids of those shipped rules that hold. A row has all the facts that they need."""
    shipped = _shipped()
    facts = Facts(app, shipped.apis)
    # Nearly every app lacks each rule's first group, and that is quick to see.
    if not any(all(map(facts.fitting, rule.groups)) for rule in shipped.rules):
        return ()
    return shipped.raising(shipped.examine(app, None))


@cache
def _shipped() -> RuleSet:
    return RuleSet([rule for rule in load_rules() if rule.raises_verdict])
