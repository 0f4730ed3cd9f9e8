"""`bolster export` against Morph-KGC, on GTFS-Madrid-Bench at scale 5.

    python -m venv /some/where && /some/where/bin/pip install morph-kgc
    BOLSTER_SHARED=... python -m benchmarks.export /some/where

Both start from the same CSV files and RML mapping, and write N-Triples to a file. Peak memory is
that of the largest process. Bolster is timed from an empty cache, and again from a filled one.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import zipfile
from collections import Counter
from pathlib import Path

from benchmarks import cache
from benchmarks.processes import BOLSTER, measured


def by_predicate(path):
    with path.open("rb") as lines:
        return Counter(line.split(b" ", 2)[1].decode() for line in lines if line.strip())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("morph", type=Path, help="a virtual environment that has morph-kgc")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    gtfs = cache.shared("data/gtfs")
    morph = [options.morph.absolute() / "bin/python", "-m", "morph_kgc", "morph.ini"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with zipfile.ZipFile(gtfs / "generated-scale-5.zip") as archive:
            archive.extractall(folder / "data")
        # Morph-KGC fails on a missing column, so both get the name that the mapping expects.
        shapes = folder / "data/SHAPES.csv"
        shapes.write_bytes(shapes.read_bytes().replace(b"shape_dist", b"shape_dist_traveled", 1))
        mapping = (gtfs / "gtfs-csv.rml.ttl").read_text().replace('"/data/', '"data/')
        (folder / "mapping.ttl").write_text(mapping)
        settings = "[CONFIGURATION]\noutput_file: morph.nt\n[GTFS]\nmappings: mapping.ttl\n"
        (folder / "morph.ini").write_text(settings)
        times = {}

        def run(label, command):
            times.setdefault(label, []).append(measured(command, folder))

        for _ in range(options.runs):
            for part in ("wrappers", "ontology", ".bolster"):
                shutil.rmtree(folder / part, ignore_errors=True)
            (folder / "wrappers").mkdir()
            run("Morph-KGC", morph)
            run("bolster import", [*BOLSTER, "import", "mapping.ttl"])
            shutil.rmtree(folder / ".bolster/staged")
            run("bolster export, empty cache", [*BOLSTER, "export", "-o", "bolster.nt"])
            run("bolster export, again", [*BOLSTER, "export", "-o", "bolster.nt"])
        ours, theirs = (by_predicate(folder / f"{each}.nt") for each in ("bolster", "morph"))

    medians = {k: list(map(statistics.median, zip(*v, strict=True))) for k, v in times.items()}
    print("| | Seconds | CPU seconds | Peak MB | Times as fast |\n|---|---|---|---|---|")
    for label, (wall, cpu, peak) in medians.items():
        ratio = f"{medians['Morph-KGC'][0] / wall:.1f}" if "export" in label else ""
        print(f"| {label} | {wall:.1f} | {cpu:.1f} | {peak:.0f} | {ratio} |")
    print(f"\nTriples: Bolster {ours.total():,}, Morph-KGC {theirs.total():,}")
    differing = sorted(p for p in ours | theirs if ours[p] != theirs[p])
    for predicate in differing:
        print(f"  {predicate}: {ours[predicate]:,} against {theirs[predicate]:,}")
    sys.exit(1 if differing else 0)


if __name__ == "__main__":
    main()
