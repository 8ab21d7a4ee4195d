"""A build's variant, from its path: `out/App-Free-1.4.2-unsigned.apk` is `app-free`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

from apkscan.baselines.entry import Entry

_SUFFIX = re.compile(r"\.(apk|aab|apks|xapk|apkm)$")
_DOTTED_VERSION = re.compile(r"((?<![a-z])v)?\d+(\.\d+)+")
_WORD = re.compile(r"x86_64|[^\W_]+")
#: A date with its time, or the count of commits that `git describe` gives.
_STAMP = re.compile(
    r"(?<![a-z\d])20\d\d[-_]?[01]\d[-_]?[0-3]\d([-_t]\d\d([-_]?\d\d){1,2}z?)?(?![a-z\d])"
    r"|-\d+(?=-g[0-9a-f]{7})"
)
_LEFT_OUT = re.compile(r"\d{8}t\d+z?|g?(?=[a-f]*\d)[0-9a-f]{7,}|unsigned")
#: Patterns for which whole numbers in a name are versions.
_EVERY_NUMBER, _NO_NUMBER = r"\d+", "(?!)"
#: What build types, and their `applicationIdSuffix`, are usually called.
STAGES = frozenset(
    "alpha benchmark beta canary dbg debug dev develop internal nightly preview qa rc release "  # noqa: SIM905
    "stage staging uat".split()
)
#: What `*` stands for in a variant that release 0.2.0 named.
_ANY_NUMBER = "[0-9a-f.]+"


def variant_of(path: str, depth: int = 1, versions: str = _EVERY_NUMBER) -> str:
    """From the last `depth` parts of the path."""
    words = (_words(part, versions) for part in _parts(_SUFFIX.sub("", path.lower()))[-depth:])
    return "/".join(filter(None, words)) or "app"


def plain_variant(build: Entry) -> str:
    return variant_of(build.path, 1, _versions(build))


def are_releases_of_one(path: str, other: str) -> bool:
    return variant_of(path, len(path)) == variant_of(other, len(other))


def closeness(variant: str, build: Entry) -> int:
    """0 if it is not that build's variant; else the higher, the more of the path it names."""
    ranked = enumerate(names_for(build.path, _versions(build)), 1)
    return max((n for n, name in ranked if name == variant), default=0)


def closeness_but_for_numbers(variant: str, path: str) -> int:
    """How many of the path's parts it names, if every whole number is taken for a version."""
    stem = _SUFFIX.sub("", variant)
    if not any(map(str.isalpha, stem)) or not path.lower().endswith(variant.removeprefix(stem)):
        return 0
    bare = stem if "*" in stem else variant_of(stem, len(stem))
    pattern = re.escape(bare).replace(r"\*", _ANY_NUMBER)
    names = (_SUFFIX.sub("", name) for name in names_for(path))
    return len(_parts(bare)) if any(re.fullmatch(pattern, name) for name in names) else 0


@lru_cache(1 << 12)
def names_for(path: str, versions: str = _EVERY_NUMBER) -> list[str]:
    """Each name that an entry for this path may have, the plainest first."""
    parts = _parts(path.lower())
    # One day a flavour's number is the version code too, and its entry is still its own.
    ways = (_unversioned(path, 1, len(parts), v) for v in (versions, _NO_NUMBER))
    return [
        *chain.from_iterable(zip(*ways, strict=True)),
        *("/".join(parts[at:]) for at in range(len(parts))[::-1]),
    ]


def variants_of(builds: Sequence[Entry], taken: Iterable[str] = ()) -> list[str]:
    """A variant for each build of one package, beside those that are `taken`.

    Builds with one variant are told apart by their suffixes or folders. If only their versions
    differ, the latest has the variant, and the others go by their whole file names.
    """
    alike = defaultdict[str, list[int]](list)
    for at, build in enumerate(builds):
        alike[plain_variant(build)].append(at)
    depths = {variant_of(name): name.count("/") + 1 for name in sorted(taken, key=len) if name}
    variants = dict[int, str]()
    for plain, places in alike.items():
        group = [builds[at] for at in places]
        depth = 2 if all(_is_in_stage(build.path) for build in group) else 1
        names = _told_apart(group, depths.get(variant_of(plain), depth))
        variants.update(zip(places, names, strict=True))
    return [variants[at] for at in range(len(builds))]


def _is_in_stage(path: str) -> bool:
    """Whether its folder says what its name does not, as in `debug/app.apk`."""
    folder = "".join(_parts(path.lower())[-2:-1])
    return folder in STAGES and STAGES.isdisjoint(variant_of(path).split("-"))


def _told_apart(builds: Sequence[Entry], least_depth: int) -> list[str]:
    deepest = max(least_depth, *(len(_parts(build.path)) for build in builds))
    ways = (_unversioned(b.path, least_depth, deepest, _versions(b)) for b in builds)
    shared = max(zip(*ways, strict=True), key=lambda names: len(set(names)))
    tails = (["/".join(_parts(b.path.lower())[-n:]) for b in builds] for n in range(1, deepest + 1))
    whole = max(tails, key=lambda names: len(set(names)))
    ages = list(map(_age, builds))
    rivals = defaultdict[str, list[tuple[int, ...]]](list)
    for name, age in zip(shared, ages, strict=True):
        rivals[name] = sorted([*rivals[name], age])[-2:]
    return [
        name if rivals[name][-1] == age and rivals[name].count(age) == 1 else whole_name
        for name, whole_name, age in zip(shared, whole, ages, strict=True)
    ]


def _age(build: Entry) -> tuple[int, ...]:
    version = "".join(f"{match[0]} " for match in _DOTTED_VERSION.finditer(build.path))
    return build.version_code or 0, *map(int, re.findall(r"\d{1,18}", version))


def _versions(build: Entry) -> str:
    """Its own version code and name, as words. Any other number may be a flavour's."""
    name = re.match(r"v?(\d{1,18}(?:\.\d{1,18}){0,5})", build.version_name or "")
    own = [str(build.version_code or ""), name[1].replace(".", "-") if name else ""]
    return "|".join(sorted(filter(None, own), key=len, reverse=True)) or _NO_NUMBER


def _unversioned(path: str, least_depth: int, deepest: int, versions: str) -> Iterator[str]:
    suffix = _SUFFIX.search(path.lower())
    for depth in range(least_depth, deepest + 1):
        yield (variant := variant_of(path, depth, versions))
        yield variant + (suffix[0] if suffix else "")


def _parts(path: str) -> list[str]:
    return re.findall(r"[^/\\]+", path) or [""]


@lru_cache(1 << 14)
def _words(part: str, versions: str) -> str:
    words = _WORD.findall(_STAMP.sub("-", _DOTTED_VERSION.sub("-", part)))
    text = "".join(f"-{word}" for word in words if not _LEFT_OUT.fullmatch(word))
    return re.sub(rf"-v?0*({versions})(?![^-])", "", text)[1:]
