"""What the rules on malware's behaviour ask of the code."""

from collections.abc import Iterable, Iterator

from apkscan.reading.code.code_file import Method, Step
from apkscan.reading.code.opcodes import Op
from apkscan.reading.code.program import Program
from apkscan.reading.code.texts import GAP, texts
from apkscan.reading.code.values import Flow
from apkscan.reading.package import Package

_LOADERS = [
    *(f"dalvik.system.{kind}ClassLoader.<init>" for kind in ("Dex", "InMemoryDex", "DelegateLast")),
    "dalvik.system.PathClassLoader.<init>",
    "dalvik.system.DexFile.loadDex",
    "android.content.pm.PackageInstaller$Session.openWrite",
    "android.content.pm.PackageInstaller$Session.commit",
]
_APK_TYPE = "application/vnd.android.package-archive"
_DECRYPTING = [
    *(f"javax.crypto.Cipher.{name}" for name in ("doFinal", "update")),
    *(f"javax.crypto.Cipher{way}Stream.<init>" for way in ("Input", "Output")),
]
_OPENING = [f"android.content.res.AssetManager.{name}" for name in ("open", "openFd")]
_OPENING_RAW = "android.content.res.Resources.openRawResource"
# How many calls may lie between each of the three steps and the method that joins them.
_LEVELS = 2
_CHAT_APIS = (b"api.telegram.org", b"discord.com/api/", b"discordapp.com/api/", b"hooks.slack.com")


def asset_unpackers(package: Package) -> Iterator[Step]:
    """Code that loads or installs code, close to code that opens an opaque asset and decrypts."""
    program = package.once(Program)
    if not program.names("javax.crypto.Cipher"):
        return
    names = [asset.name for asset in package.facts("opaque_assets")]
    loads = program.calls(*_LOADERS) + program.with_string(_APK_TYPE) if names else []
    if not loads:
        return
    assets = [name for name in names if "assets/" in name]
    opens = [call for call in program.calls(*_OPENING) if _may_open(Flow(program), call, assets)]
    opens += program.calls(_OPENING_RAW) if len(assets) < len(names) else []
    joining = _above(program, opens) & _above(program, program.calls(*_DECRYPTING))
    yield from (load for load in loads if joining & _above(program, [load]))


def _may_open(flow: Flow, call: Step, names: list[str]) -> bool:
    """Droppers hide the name, so one that is unknown may be the asset's."""
    ends = [text.rpartition(GAP)[2] for text in texts(flow, call, 1)]
    return any(name.endswith(end) for name in names for end in ends)


def _above(program: Program, steps: Iterable[Step]) -> set[Method]:
    found = level = {step.method for step in steps}
    for _ in range(_LEVELS):
        level = {call.method for method in level for call in program.callers(method)} - found
        found = found | level
    return found


def chat_apis_beside_sms(package: Package) -> Iterator[Step]:
    """Only an app that can receive SMS is worth the search through all its strings."""
    if "android.permission.RECEIVE_SMS" in package.manifest.permissions:
        for file in package.once(Program).files:
            ids = {at for part in _CHAT_APIS for at in file.dex.strings_holding(part)}
            yield from file.steps(Op.STRING, ids)
