"""Trees, images and studies for the tests."""

import numpy as np
from PIL import Image
from scipy import ndimage

import sst_napari as sst
from sst_napari.study.settings import update_settings
from sst_napari.synthetic import PARTS, scene
from sst_napari.tree.evidence import Evidence
from sst_napari.tree.linkage import link_regions
from sst_napari.tree.pairs import Affinities
from sst_napari.tree.regions import Regions, connected_pieces
from sst_napari.workflow.suggestions import Suggestion


def random_regions(random, shape, count, spacing=None):
    seeds = np.ones(shape, bool)
    seeds.flat[random.choice(seeds.size, count, replace=False)] = False
    nearest = ndimage.distance_transform_edt(seeds, return_distances=False, return_indices=True)
    return Regions(connected_pieces(np.ravel_multi_index(nearest, shape).astype(np.int32)), spacing)


def random_tree(seed, shape=(7, 8), count=8, spacing=None):
    """Adjacent siblings, marginals that need reconciling, and an affinity for every pair."""
    random = np.random.default_rng(seed)
    regions = random_regions(random, shape, count, spacing)
    ones = np.ones(len(regions.edges))
    children, _ = link_regions(
        regions.areas, regions.edges, ones > 0, random.random(len(ones)), ones, 1.0, 0.0
    )
    if regions.count > 400:
        return sst.Tree(regions, children, np.linspace(1, 0, len(children)) ** 0.1)
    pairs = np.column_stack(np.triu_indices(regions.count, 1))
    affinities = Affinities(pairs, random.random(len(pairs)), regions.areas[pairs].prod(axis=1))
    sums = affinities.scorer().node_sums(children)
    return sst.Tree.from_sums(regions, children, sums, Evidence(affinities), False)


def random_truths(seed, shape=(7, 8), count=3):
    random = np.random.default_rng(seed + 1000)
    return [random_regions(random, shape, random.integers(1, 5)).labels + 1 for _ in range(count)]


def leaves_of(tree, node):
    if node < tree.leaf_count:
        return {node}
    return set().union(*(leaves_of(tree, child) for child in tree.children[node - tree.leaf_count]))


def pixel_marginals(tree):
    """The N×N matrix of the chances that two pixels share a segment."""
    table = np.eye(tree.leaf_count)
    for node, (left, right) in enumerate(tree.children, tree.leaf_count):
        table[np.ix_(list(leaves_of(tree, left)), list(leaves_of(tree, right)))] = tree.marginals[
            node
        ]
    flat = tree.superpixels.ravel()
    return np.maximum(table, table.T)[np.ix_(flat, flat)]


def together(labels):
    return labels.ravel()[:, None] == labels.ravel()


def same_partition(one, other):
    cells = len(np.unique(np.c_[one.ravel(), other.ravel()], axis=0))
    return one.shape == other.shape and cells == len(np.unique(one)) == len(np.unique(other))


def field(seed, shape=(128, 128), count=14, radius=8):
    """A 16-bit field of round cells, and their labels."""
    random = np.random.default_rng(seed)
    side = int(2.8 * radius)
    grid = np.indices((shape[0] // side, shape[1] // side)).reshape(2, -1).T
    centres = (random.permutation(grid)[:count] + 0.5) * side + random.uniform(-2, 2, (count, 2))
    seeds = np.zeros(shape, np.int32)
    seeds[tuple(centres.astype(int).T)] = np.arange(1, count + 1)
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    labels = seeds[tuple(nearest)] * (distance <= radius)
    glow = np.r_[0, random.uniform(1500, 3000, count)][labels]
    return (ndimage.gaussian_filter(glow, 1) + random.normal(400, 40, shape)).astype(
        np.uint16
    ), labels


def lesions(seed, side=64):
    """A noisy picture of a bright spot and a faint one, and four made-up readers' masks of it.

    The readers draw ever wider, and only the last two mark the faint spot.
    """
    random = np.random.default_rng(seed)
    centres = np.array([[0.3, 0.3], [0.7, 0.7]]) * side + random.uniform(-5, 5, (2, 2))
    bright, faint = (np.hypot(*(np.indices((side, side)).T - centre).T) for centre in centres)
    glow = 150 * np.exp(-(bright**2) / 50) + 60 * np.exp(-(faint**2) / 50)
    picture = np.clip(glow + random.normal(40, 6, glow.shape), 0, 255).astype(np.uint8)
    return picture, {f"reader{k}": (bright < 3 + k) | (faint < 5 * (k > 2)) for k in (1, 2, 3, 4)}


def lesion_study(folder, images):
    for seed in range(images):
        picture, masks = lesions(seed)
        save(folder / "images" / f"case{seed}.png", picture)
        for name, mask in masks.items():
            save(folder / "annotations" / name / f"case{seed}.png", mask.astype(np.uint8) * 255)
    return sst.Study(folder)


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, **options)
    return path


def scene_study(folder, images=3, annotators=(), shape=(96, 144), **settings):
    """A study laid out by hand; each annotator has one of the generated readings."""
    for number in range(images):
        picture, truths = scene(number, shape)
        save(folder / "images" / f"scene{number}.png", picture)
        for name, labels in zip(annotators, truths.values(), strict=False):
            save(folder / "annotations" / name / f"scene{number}.png", labels.astype(np.uint8))
    update_settings(folder, **{"model": "offline", "unassisted_share": 0, **settings})
    return sst.Study(folder)


def class_study(folder, images):
    study = scene_study(folder, images, classes=list(PARTS))
    for number in range(images):
        save(
            folder / "class_maps" / "ana" / f"scene{number}.png",
            scene(number, (96, 144))[1]["every part"].astype(np.uint8),
        )
    return study


def grid_trees(item, plane, progress=None):
    """A provider that needs no model: four blocks, of which the upper two belong together."""
    rows, columns = np.indices(plane.shape[:2])
    blocks = rows * 2 // plane.shape[0] * 2 + columns * 2 // plane.shape[1]
    return Suggestion(sst.Tree(blocks, [[0, 1], [2, 3], [4, 5]], [0.9, 0.4, 0.1]), "grid")
