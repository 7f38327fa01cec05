"""The stochastic segmentation tree (Snell and Zemel, 2017)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from sst_napari.arrays import Array
from sst_napari.tree import storage
from sst_napari.tree.distribution import TreeDistribution
from sst_napari.tree.swaps import Refiner
from sst_napari.tree.validation import check_children, check_superpixels


class Tree(TreeDistribution):
    """A distribution over the segmentations of one plane or volume. A tree never changes.

    Its leaves are superpixels. A node merges its two children with its merge probability, if both
    are whole, and its marginal is the chance that it lies within one segment.

    Parameters
    ----------
    superpixels : array of int, of any number of dimensions
        Each of 0 to M - 1, or of 1 to M, at least once.
    children : (M - 1, 2) array of int, or a SciPy linkage
        Row k is node M + k, and children come before their parents.
    marginals : (2M - 1,) or (M - 1,) array of float, optional
        They are reconciled if they break equation 3 of the paper. A linkage may come without:
        they are then 1 - height / max(1, greatest height).
    spacing : sequence of float, optional
        The distance between pixels along each axis, which weighs contacts and distances.
    evidence : Evidence, optional
        What the model knew. Swaps and the editor work from it.
    saw_truths : bool, optional
        Whether ground truths shaped the structure, which flatters any score against them.

    Attributes
    ----------
    superpixels : array of int
        From 0 to M - 1.
    children : (M - 1, 2) array of int
    marginals : (2M - 1,) array of float
        Reconciled, at the tree's bias, and 1 at the leaves.
    merge_probabilities : (2M - 1,) array of float
        Each node's chance of merging once both its children have.
    predicted_marginals : (2M - 1,) array of float
        As they were given.
    areas : (2M - 1,) array of float
        The pixels under each node.
    bias : float

    Raises
    ------
    InputError
        If the arrays do not make a binary tree over the superpixels.

    References
    ----------
    J. Snell and R. S. Zemel, "Stochastic Segmentation Trees for Multiple Ground Truths",
    Uncertainty in Artificial Intelligence, 2017.

    Examples
    --------
    >>> tree = Tree([[0, 1, 2]], [[0, 1], [2, 3]], [0.9, 0.2])
    >>> tree.segmentation()
    array([[1, 1, 2]], dtype=int32)
    """

    def refine(
        self, truths: Sequence[ArrayLike] | None = None, *, max_swaps: int | None = None
    ) -> Tree:
        """Improve the structure by swapping subtrees, until no swap helps.

        Parameters
        ----------
        truths : sequence of label arrays, optional
            They choose the swaps; the marginals still come from the model. Without them, the
            model's own pair affinities choose.
        max_swaps : int, optional
            By default 500.

        Returns
        -------
        Tree
            A new tree at the same bias. At bias 0, its Hellinger distance to the truths is no
            higher than this one's.
        """
        return Refiner(self, truths).run(max_swaps)

    def save(self, path: str | Path, *, compress: bool = True) -> None:
        """Write the tree, its bias and its evidence as one `.npz` file, atomically.

        Parameters
        ----------
        path : str or Path
        compress : bool, optional
            Without compression the file is larger, and quicker to write and read.
        """
        storage.write_arrays(storage.tree_arrays(self), Path(path), compress)

    @staticmethod
    def load(path: str | Path) -> Tree:
        """Read a tree; see `load_tree`."""
        return load_tree(path)


def load_tree(path: str | Path) -> Tree:
    """Read a `.npz` file that `Tree.save` wrote, or one with a researcher's own arrays.

    Parameters
    ----------
    path : str or Path
        Only the entries `superpixels`, `children` and `marginals` need be there. Of a mixture's
        file, the first tree is read.

    Returns
    -------
    Tree
        At the bias that it was saved with.

    Raises
    ------
    InputError
        If the file is missing, damaged, or from a later release.
    """
    with storage.opened(Path(path)) as arrays:
        return tree_from_arrays(arrays)


def tree_from_arrays(arrays: Mapping[str, Array]) -> Tree:
    """Make a tree from the entries of its file."""
    children = arrays["children" if "children" in arrays else "linkage"]
    leaves = len(check_children(children)) + 1
    regions = check_superpixels(arrays["superpixels"], leaves, arrays.get("spacing"))
    tree = Tree(
        regions,
        children,
        arrays.get("marginals"),
        evidence=storage.read_evidence(arrays, leaves, regions.labels.ndim),
        saw_truths=bool(arrays.get("saw_truths", False)),
    )
    return tree.with_bias(float(arrays.get("bias", 0)))
