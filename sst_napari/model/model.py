"""A trained model. It loads torch and the backbones only when it first has to predict."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import InputError, validating
from sst_napari.files import write_whole
from sst_napari.model.config import ModelConfig
from sst_napari.model.imaging import Imaging
from sst_napari.model.inputs import as_pixels, check_superpixels
from sst_napari.model.preloading import preload_torch
from sst_napari.progress import Progress, silent
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.regions import Regions, Spacing, pixel_sides
from sst_napari.tree.tree import Tree

if TYPE_CHECKING:
    from sst_napari.model.field.predicting import Sight
    from sst_napari.model.field.unet import UNet
    from sst_napari.model.networks import Networks
    from sst_napari.study.examples import Example

CONFIG_FILE = "model.json"


def weights_fingerprint(weights: bytes) -> str:
    """Compute the digest that names a file of weights."""
    return fingerprint(np.frombuffer(weights, np.uint8))


class Model:
    """Predicts an image's tree, or a mixture of trees. Get one from `load_model` or `train`.

    A model never changes, and may be pickled for another process.

    Attributes
    ----------
    name : str
        A shipped model's name, or that of its folder.
    config : ModelConfig
        Its settings and its history, as `model.json` has them.
    """

    def __init__(self, name: str, config: ModelConfig, weights: bytes) -> None:
        self.name, self.weights = name, weights
        self.config = config.model_copy(update={"weights": weights_fingerprint(weights)})
        self._networks: Networks | UNet | None = None

    def __reduce__(self) -> tuple[type[Model], tuple[str, ModelConfig, bytes]]:
        return Model, (self.name, self.config, self.weights)

    @property
    def fingerprint(self) -> str:
        """A digest that changes with the weights and with every setting."""
        return fingerprint(self.config.model_dump_json())

    def with_options(
        self,
        *,
        channels: Sequence[int | str] | str | None = None,
        percentiles: tuple[float, float] | str | None = None,
        object_size: float | None = None,
    ) -> Model:
        """Return the same weights, with another way to prepare images.

        Parameters
        ----------
        channels : sequence of int or str, optional
            Those to use, in order, by number or name.
        percentiles : (float, float), optional
            The intensities that become black and white.
        object_size : float, optional
            The typical object's diameter in pixels.

        Returns
        -------
        Model
            What is not given stays as it is in this one.
        """
        with validating("The image options"):
            imaging = Imaging.model_validate(
                {"channels": channels, "percentiles": percentiles, "object_size": object_size}
            ).over(self.config.imaging)
        is_new = imaging.scaling or any(isinstance(one, str) for one in imaging.channels or ())
        version = max(self.config.version, 2) if is_new else self.config.version
        return self.with_config(imaging=imaging, version=version)

    def with_config(self, **settings: object) -> Model:
        """Return the same weights and networks, with other settings, which are not checked."""
        model = Model(self.name, self.config.model_copy(update=settings), self.weights)
        model._networks = self._networks
        return model

    def download(self, progress: Progress = silent) -> None:
        """Fetch the backbones if the model has any and they are not here yet."""
        if self.config.field is None and self.config.backbone == "pretrained":
            from sst_napari.model.download import DINO, SAM, folder_of

            for source in (SAM, DINO):
                folder_of(source, progress)

    def networks(self, progress: Progress = silent) -> Networks | UNet:
        """Return the torch modules, built on first use."""
        if self._networks is None:
            self.download(progress)
            progress("Loading the model", 0)
            with _BUILDING:
                preload_torch()
                from sst_napari.model.networks import ready_networks

                self._networks = ready_networks(self.config, self.weights)
        return self._networks

    @property
    def runs_in_3d(self) -> bool:
        """Whether it takes volumes. Models for scenes, and those of version 1, take planes only."""
        return self.config.field is not None and self.config.field.frame is None

    def predict(
        self,
        image: ArrayLike,
        *,
        superpixels: int | ArrayLike | None = None,
        channel_axis: int | None = None,
        axes: str | None = None,
        spacing: Spacing = None,
        progress: Progress = silent,
    ) -> Tree:
        """Predict the tree of one plane or one volume.

        Parameters
        ----------
        image : (H, W) or (H, W, C) array, or a volume with `axes`
            Of any real type and range.
        superpixels : int or array of int, optional
            A count, or labels of your own, which are split into connected pieces.
        channel_axis : int, optional
            It is needed only if the channels do not come last.
        axes : str, optional
            The image's, such as "ZYX" or "CZYX". Four axes with `channel_axis` need none.
        spacing : sequence of float, optional
            The distance between pixels along Z, Y and X, in any one unit.
        progress : callable, optional
            It is called with each step and the share done, and may raise `Cancelled`.

        Returns
        -------
        Tree
            Its superpixels have the image's shape, without the channels.

        Raises
        ------
        InputError
            If the axes are unclear, or the image is a volume and the model takes planes only.

        Examples
        --------
        >>> from sst_napari import load_model
        >>> load_model("nuclei").predict(np.zeros((4, 32, 32)), axes="ZYX").superpixels.shape
        (4, 32, 32)
        """
        picture, wanted = self._prepare(image, superpixels, channel_axis, axes, spacing)
        if self.config.field:
            sight = self.sight(picture, spacing, progress)
            return sight.tree(sight.best_zooms(), wanted)
        networks = self.pair_networks(progress)
        from sst_napari.model.pipeline import predict_tree

        return predict_tree(networks, self.config, picture, wanted, progress)

    def predict_mixture(
        self,
        image: ArrayLike,
        *,
        superpixels: int | ArrayLike | None = None,
        channel_axis: int | None = None,
        axes: str | None = None,
        spacing: Spacing = None,
        progress: Progress = silent,
        on_first_tree: Callable[[Tree], None] = lambda tree: None,
    ) -> Mixture:
        """Predict several weighted trees, whose samples differ more nearly as people's do.

        Parameters
        ----------
        image, superpixels, channel_axis, axes, spacing, progress
            As for `predict`.
        on_first_tree : callable, optional
            It is called with the tree that `predict` gives, as soon as that would return.

        Returns
        -------
        Mixture
            Its first tree is that one. It takes less than twice as long.
        """
        picture, wanted = self._prepare(image, superpixels, channel_axis, axes, spacing)
        if self.config.field:
            from sst_napari.model.field.mixing import field_mixture

            zooms = (sight := self.sight(picture, spacing, progress)).best_zooms()
            on_first_tree(first := sight.tree(zooms, wanted))
            progress("Varying the tree", 0.9)
            return field_mixture(first, sight.maps(zooms), self.config, wanted)
        networks = self.pair_networks(progress)
        from sst_napari.model.mixing import predict_scene_mixture

        return predict_scene_mixture(
            networks, self.config, picture, wanted, on_first_tree, progress
        )

    def sight(self, picture: Array, spacing: Spacing = None, progress: Progress = silent) -> Sight:
        """Prepare a field model's look at an 8-bit RGB picture."""
        network = cast("UNet", self.networks(progress))
        from sst_napari.model.field.predicting import Sight

        return Sight(network, self.config, picture, spacing, progress)

    def pair_networks(self, progress: Progress = silent) -> Networks:
        """Return the torch modules of a model that is no U-Net."""
        return cast("Networks", self.networks(progress))

    def _prepare(
        self,
        image: ArrayLike,
        superpixels: int | ArrayLike | None,
        channel_axis: int | None,
        axes: str | None,
        spacing: Spacing,
    ) -> tuple[Array, int | Regions | None]:
        pixels = as_pixels(image, channel_axis, axes, alpha=self.config.imaging.channels is None)
        if pixels.ndim == 4 and not self.runs_in_3d:
            raise InputError(
                f"The model '{self.name}' takes no volumes; pass one plane at a time, or choose "
                "nuclei or a model that was trained on volumes."
            )
        pixel_sides(spacing, pixels.ndim - 1)
        wanted = check_superpixels(superpixels, pixels.shape[:-1], spacing)
        return self.config.imaging.picture_of(pixels), wanted

    def predict_example(self, example: Example) -> Tree:
        """Predict the tree of an annotated image."""
        spacing = example.spacing if example.is_volume else None
        return self.for_example(example).predict(example.image(), channel_axis=-1, spacing=spacing)

    def predict_example_mixture(self, example: Example) -> Mixture:
        """Predict the mixture of an annotated image."""
        model, spacing = self.for_example(example), example.spacing if example.is_volume else None
        return model.predict_mixture(example.image(), channel_axis=-1, spacing=spacing)

    def for_example(self, example: Example) -> Model:
        """Return the same model, with the channels that it names as numbers of this image's."""
        return self.with_config(imaging=self.config.imaging.resolved(example.open().channel_names))

    def has_trained_on(self, plane: Array) -> bool:
        """Tell whether this model or an ancestor trained on a plane, as `read_image` gives it."""
        return fingerprint(plane) in self.config.trained_on

    def save(self, folder: str | Path) -> None:
        """Write the model to a folder, for `load_model`. A crash leaves a whole model there."""
        folder = Path(folder)
        name = f"weights-{self.config.weights}.safetensors"
        write_whole(folder / name, self.weights)
        write_whole(folder / CONFIG_FILE, self.config.model_dump_json(indent=1) + "\n")
        for path in folder.glob("weights-*.safetensors"):
            if path.name != name:
                path.unlink()

    def __repr__(self) -> str:
        return f"<Model {self.name}>"


_BUILDING = Lock()
"""Lets one thread at a time import torch and build networks."""
