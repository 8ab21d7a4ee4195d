"""Times extraction against its peers: python scripts/bench/peers.py [--quick] [APK...]

Each contender gets a fresh process on one core. Start-up is taken off: a first call on one fixture
does the imports, and the time of a second, which for apkscan starts a worker and writes a table, is
subtracted. Rounds alternate, and each contender's best counts. Needs Linux and
`pip install "dexllm==0.27.*"`. --quick leaves out AnalyzeAPK, which takes minutes.
"""

import functools
import hashlib
import itertools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from real_apks import real_apks

WARM_UP = str(Path(__file__).parents[2] / "fixtures" / "notes.apk")
ROUNDS = 7


def apkscan_extract(paths, only=None):
    import apkscan

    with tempfile.TemporaryDirectory() as folder:
        done = apkscan.extract(paths, f"{folder}/features.parquet", jobs=1, only=only)
        assert done.ok == len(paths)


def dexllm_references(paths):
    import dexllm

    for path in paths:
        dexllm.DexKit(path).list_external_method_refs()


def androguard_analysis(paths):
    from androguard.misc import AnalyzeAPK
    from loguru import logger

    logger.disable("androguard")
    for path in paths:
        AnalyzeAPK(path)


def floor(paths):
    from apkscan.reading.archive.region import Region
    from apkscan.reading.archive.zip import Archive
    from apkscan.reading.context import Context

    for path in paths:
        with open(path, "rb") as file:
            hashlib.file_digest(file, "sha256")
            archive = Archive(Region(file, 0, file.tell()), Context())
            names = (b"classes%s.dex" % (b"%d" % n if n > 1 else b"") for n in itertools.count(1))
            for name in itertools.takewhile(archive.names.__contains__, names):
                archive.read(archive.entry(name))


CONTENDERS = {
    "every kind": apkscan_extract,
    "--only": functools.partial(apkscan_extract, only="permissions,intents,apis"),
    "floor": floor,
    "dexllm": dexllm_references,
    "AnalyzeAPK": androguard_analysis,
}


def measure(name, paths):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    seconds = []
    for files in ([WARM_UP], [WARM_UP], paths):
        start = time.perf_counter()
        CONTENDERS[name](files)
        seconds.append(time.perf_counter() - start)
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(json.dumps([*seconds[1:], max(usage.ru_maxrss for usage in usages) / 1000]))


def main(arguments):
    paths = [word for word in arguments if word != "--quick"] or list(map(str, real_apks()))
    order = [*CONTENDERS][:-1] * ROUNDS + ["AnalyzeAPK"] * ("--quick" not in arguments)
    runs = {name: [] for name in order}
    for name in order:
        command = [sys.executable, __file__, "--measure", name, *paths]
        runs[name].append(json.loads(subprocess.check_output(command)))
    print(f"{len(paths)} APKs, {sum(map(os.path.getsize, paths)) / 1e6:.0f} MB, one core")
    seconds = {n: min(r[1] for r in got) - min(r[0] for r in got) for n, got in runs.items()}
    print(f"{'':12}{'start-up':>10}{'seconds':>10}{'floors':>8}{'dexllm / it':>13}{'peak MB':>9}")
    for name, results in runs.items():
        start_ups, _, peaks = zip(*results, strict=True)
        ratios = f"{seconds[name] / seconds['floor']:8.2f}{seconds['dexllm'] / seconds[name]:13.2f}"
        print(f"{name:12}{min(start_ups):10.3f}{seconds[name]:10.3f}{ratios}{max(peaks):9.0f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(sys.argv[2], sys.argv[3:])
    else:
        main(sys.argv[1:])
