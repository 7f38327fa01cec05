"""A trained model. It loads torch and the backbones only when it first has to predict."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sst_napari.arrays import Array, fingerprint
from sst_napari.errors import validating
from sst_napari.files import write_whole
from sst_napari.io.planes import as_plane
from sst_napari.model.config import VERSION, ModelConfig
from sst_napari.model.imaging import Imaging
from sst_napari.model.preloading import preload_torch
from sst_napari.progress import Progress, silent
from sst_napari.tree.mixture import Mixture
from sst_napari.tree.regions import Regions
from sst_napari.tree.tree import Tree

if TYPE_CHECKING:
    from sst_napari.model.field.unet import UNet
    from sst_napari.model.networks import Networks
    from sst_napari.study.examples import Example

CONFIG_FILE = "model.json"


def weights_fingerprint(weights: bytes) -> str:
    return fingerprint(np.frombuffer(weights, np.uint8))


class Model:
    """Turns an image into a tree. Get one from `load_model` or `train`."""

    def __init__(self, name: str, config: ModelConfig, weights: bytes) -> None:
        self.name, self.weights = name, weights
        self.config = config.model_copy(update={"weights": weights_fingerprint(weights)})
        self._networks: Networks | UNet | None = None

    def __reduce__(self) -> tuple[type["Model"], tuple[str, ModelConfig, bytes]]:
        return Model, (self.name, self.config, self.weights)

    @property
    def fingerprint(self) -> str:
        """Changes with the weights and with every setting."""
        return fingerprint(self.config.model_dump_json())

    def with_options(
        self,
        *,
        channels: Sequence[int | str] | str | None = None,
        percentiles: tuple[float, float] | str | None = None,
        object_size: float | None = None,
    ) -> "Model":
        """The same weights, with another way to prepare images; see `Imaging`."""
        with validating("The image options"):
            imaging = Imaging.model_validate(
                {"channels": channels, "percentiles": percentiles, "object_size": object_size}
            ).over(self.config.imaging)
        is_new = imaging.scaling or any(isinstance(one, str) for one in imaging.channels or ())
        return self.with_config(imaging=imaging, version=VERSION if is_new else self.config.version)

    def with_config(self, **settings: object) -> "Model":
        """The same weights and networks, with other settings, which are not checked."""
        model = Model(self.name, self.config.model_copy(update=settings), self.weights)
        model._networks = self._networks
        return model

    def download(self, progress: Progress = silent) -> None:
        """Fetch the backbones if the model has any and they are not here yet."""
        if self.config.field is None and self.config.backbone == "pretrained":
            from sst_napari.model.download import DINO, SAM, folder_of

            for source in (SAM, DINO):
                folder_of(source, progress)

    def networks(self, progress: Progress = silent) -> "Networks | UNet":
        """The torch modules, built on first use."""
        if self._networks is None:
            self.download(progress)
            progress("Loading the model", 0)
            with _BUILDING:
                preload_torch()
                from sst_napari.model.networks import ready_networks

                self._networks = ready_networks(self.config, self.weights)
        return self._networks

    def predict(
        self,
        image: ArrayLike,
        *,
        superpixels: int | ArrayLike | None = None,
        channel_axis: int | None = None,
        progress: Progress = silent,
    ) -> Tree:
        """The tree of one plane.

        Parameters
        ----------
        image : (H, W) or (H, W, C), of any real type and range
        superpixels : a count, or (H, W) labels of your own, which are split into connected pieces
        channel_axis : needed only if the channels do not come last
        progress : called with each step; it may raise `Cancelled`
        """
        networks, picture, wanted = self._prepare(image, superpixels, channel_axis, progress)
        from sst_napari.model.field.predicting import predict_field
        from sst_napari.model.field.unet import UNet
        from sst_napari.model.pipeline import predict_tree

        if isinstance(networks, UNet):
            return predict_field(networks, self.config, picture, wanted, progress)
        return predict_tree(networks, self.config, picture, wanted, progress)

    def predict_mixture(
        self,
        image: ArrayLike,
        *,
        superpixels: int | ArrayLike | None = None,
        channel_axis: int | None = None,
        progress: Progress = silent,
        on_first_tree: Callable[[Tree], None] = lambda tree: None,
    ) -> Mixture:
        """Predict several weighted trees, whose samples differ more nearly as people's do.

        Parameters
        ----------
        image, superpixels, channel_axis, progress : as for `predict`
        on_first_tree : called with the tree that `predict` gives, as soon as that would return

        Returns
        -------
        Mixture
            Its first tree is that one. It takes less than twice as long.
        """
        networks, picture, wanted = self._prepare(image, superpixels, channel_axis, progress)
        from sst_napari.model.field.predicting import predict_field_mixture
        from sst_napari.model.field.unet import UNet
        from sst_napari.model.mixing import predict_scene_mixture

        task = self.config, picture, wanted, on_first_tree, progress
        if isinstance(networks, UNet):
            return predict_field_mixture(networks, *task)
        return predict_scene_mixture(networks, *task)

    def _prepare(
        self,
        image: ArrayLike,
        superpixels: int | ArrayLike | None,
        channel_axis: int | None,
        progress: Progress,
    ) -> "tuple[Networks | UNet, Array, int | Regions | None]":
        plane = as_plane(image, channel_axis, alpha=self.config.imaging.channels is None)
        networks = self.networks(progress)
        from sst_napari.model.pipeline import check_superpixels

        wanted = check_superpixels(superpixels, plane.shape[:2])
        return networks, self.config.imaging.picture_of(plane), wanted

    def predict_example(self, example: "Example") -> Tree:
        """The tree of an annotated image."""
        return self.for_example(example).predict(example.image(), channel_axis=-1)

    def predict_example_mixture(self, example: "Example") -> Mixture:
        """The mixture of an annotated image."""
        return self.for_example(example).predict_mixture(example.image(), channel_axis=-1)

    def for_example(self, example: "Example") -> "Model":
        """The same model, with the channels that it names as numbers of this image's."""
        return self.with_config(imaging=self.config.imaging.resolved(example.open().channel_names))

    def has_trained_on(self, plane: Array) -> bool:
        """Whether this model or an ancestor trained on a plane, as `read_image` gives it."""
        return fingerprint(plane) in self.config.trained_on

    def save(self, folder: str | Path) -> None:
        """Write the weights, then the JSON that names them: a crash leaves a whole model."""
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
"""Importing transformers from two threads at once fails."""
