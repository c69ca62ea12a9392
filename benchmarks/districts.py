"""Check theme upkeep by district against exact upkeep, on a vault that speed.py has built."""

import argparse
import time

import library
import numpy as np
from workload import Workload

from xmem.hierarchy import themes
from xmem.hierarchy.linking import nearest
from xmem.hierarchy.objective import sparsity_and_sem
from xmem.hierarchy.pipeline import balance
from xmem.settings import CurationSettings, ThemeSettings
from xmem.tree.districts import centres
from xmem.tree.theme_index import Partition
from xmem.tree.tree import Tree

_ONE_DISTRICT = 8192


def sort_again(tree: Tree, settings: ThemeSettings) -> str:
    """A table's row. f is worked out over all themes, with each one's true nearest."""
    current = sorted(tree.themes.theme_of)
    tree.themes.remove_all()
    nobody = np.zeros(len(tree.semantics), bool)
    near = list(nearest(tree, current, nobody, CurationSettings().neighbours))
    start = time.perf_counter()
    for key, others in near:
        themes.attach(tree.themes, key, others, settings)
        balance(tree.themes, sparsity_and_sem, settings)
    seconds = time.perf_counter() - start
    groups = [tree.topics.vectors(each.semantics) for each in tree.themes.values()]
    centroids, cohesions = centres(np.array([group.mean(axis=0) for group in groups]))
    closest = np.partition(centroids @ centroids.T, -2)[:, -2]
    f = sparsity_and_sem(
        Partition(np.array([*map(len, groups)]), cohesions, closest, centroids.copy)
    )
    counts = f"{len(tree.themes.districts.members)} | {len(groups):,}"
    return f"| {counts} | {f:.3f} | {cohesions.mean():.4f} | {seconds:.1f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000, help="in messages")
    folder = Workload(parser.parse_args().size).folder / library.STORE
    if not folder.exists():
        parser.error("build that size first: python benchmarks/speed.py --only build")
    print("| Districts | Themes | f | Mean cohesion | Upkeep |\n|---|---|---|---|---|")
    for settings in (ThemeSettings(), ThemeSettings(district=_ONE_DISTRICT)):
        with library.opened(folder) as memory, memory._spaces.own.reading() as tree:
            print(sort_again(tree, settings), flush=True)


if __name__ == "__main__":
    main()
