"""Calls that switch something on in every build, or switch the launcher icon off."""

from collections.abc import Iterator
from functools import partial

from apkscan.reading.code.code_file import Step
from apkscan.reading.code.contexts import in_some_context
from apkscan.reading.code.instances import fixed_values, makers
from apkscan.reading.code.opcodes import Op
from apkscan.reading.code.program import Program
from apkscan.reading.code.texts import GAP, texts
from apkscan.reading.code.values import SDK_INT, Flow, constructor_call
from apkscan.reading.package import Package

_CALLER_LEVELS = 8
_SETS_ENABLED = "android.content.pm.PackageManager.setComponentEnabledSetting"
_DISABLED = 2


def webview_debugging(package: Package) -> Iterator[Step]:
    program = package.once(Program)
    for call in program.calls("android.webkit.WebView.setWebContentsDebuggingEnabled"):
        if in_some_context(program, call, _is_always_on):
            yield call


def _is_always_on(flow: Flow, call: Step) -> bool:
    return flow.is_always(call, 0, 1) and _is_unconditional(flow, call, _CALLER_LEVELS)


def _is_unconditional(flow: Flow, step: Step, levels: int) -> bool:
    """Whether no setting decides that it runs, here or in some chain of callers."""
    body = step.method.body
    leading = body.leading_to(step.at)
    for branch in step.method.steps(Op.IF, caller=step.caller):
        decides = branch.at in leading and not leading.issuperset(body.successors(branch.at))
        if decides and not leading.issuperset(flow.ways(branch)) and _is_setting(flow, branch):
            return False
    if not levels:
        return True
    earlier = [step.caller] if step.caller else flow.program.callers(step.method)
    if not earlier and not step.method.is_static:
        earlier = list(makers(flow.program, step))
    return not earlier or any(_is_unconditional(flow, one, levels - 1) for one in earlier)


def _is_setting(flow: Flow, branch: Step) -> bool:
    """A test for null is none, nor is one of Android's version or of which merged class this is."""
    if any(branch.is_object(operand) for operand in branch.operands):
        return False
    origins = (origin for operand in branch.operands for origin in flow.origins(branch, operand, 0))
    fields = (o.member for o in origins if isinstance(o, Step) and o.kind is Op.GET)
    return not any(
        field == SDK_INT or (field.type == "I" and len(fixed_values(flow.program, field)) > 1)
        for field in fields
    )


def disabled_launchers(package: Package) -> Iterator[Step]:
    program, launchers = package.once(Program), set(package.manifest.launchers)
    calls = program.calls(_SETS_ENABLED) if launchers else []
    launchers |= {alias for alias, target in package.aliases() if calls and target in launchers}
    test = partial(_disables, launchers)
    return (call for call in calls if in_some_context(program, call, test))


def _disables(launchers: set[str], flow: Flow, call: Step) -> bool:
    return _DISABLED in flow.numbers(call, 2) and any(
        name in launchers or any(own.endswith(name) for own in launchers if name[:1] == ".")
        for name in _components(flow, call)
    )


def _components(flow: Flow, call: Step) -> Iterator[str]:
    """The classes that a `ComponentName` may name, less a start that is unknown."""
    for origin in flow.origins(call, 1):
        if made := constructor_call(origin):
            yield from (text.rpartition(GAP)[2] for text in texts(flow, made, 2))
        elif isinstance(origin, Step) and origin.calls("getComponentName"):
            yield from (origin.member.owner, origin.method.member.owner)
