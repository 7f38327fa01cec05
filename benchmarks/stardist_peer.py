"""StarDist, from its own package. It runs in an environment of its own, without this project:

python -m venv PEER && PEER/bin/pip install tensorflow-cpu stardist

`fields.py` starts it, and passes images and labels as .npz files.
"""

import sys
import tempfile
import time

import numpy as np
from csbdeep.utils import normalize
from keras.callbacks import Callback
from keras.utils import set_random_seed
from stardist.models import Config2D, StarDist2D

STEPS_AN_EPOCH = 1000
random = np.random.default_rng(0)


def speed(path: str) -> None:
    """Print the network's best time, which does not depend on its weights."""
    image = normalize(np.load(path)["image"], 1, 99.8)
    model = StarDist2D(Config2D(n_rays=32, grid=(2, 2), n_channel_in=1), basedir=None)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        model.keras_model.predict_on_batch(image[None, ..., None])
        times.append(time.perf_counter() - start)
    print(min(times))


class Deadline(Callback):
    """Stops training once the seconds have passed since the first step, which compiles."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds, self.start, self.steps = seconds, 0.0, 0

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self.start, self.steps = self.start or time.process_time(), self.steps + 1
        self.model.stop_training = time.process_time() - self.start > self.seconds


def augmented(image: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn and flip, and vary contrast and noise, as StarDist's own example does."""
    turns, step = random.integers(4), random.choice([-1, 1])
    image, labels = (np.rot90(array, turns)[::step] for array in (image, labels))
    image = image * random.uniform(0.6, 2) + random.uniform(-0.2, 0.2)
    return image + random.normal(0, random.uniform(0, 0.02), image.shape), labels


def train(path: str, seconds: str, out: str) -> None:
    """Train from scratch for so much processor time, choose thresholds, and label the tests."""
    set_random_seed(0)
    data = np.load(path)
    images, labels, tests = (
        [data[name] for name in data if name.startswith(part)] for part in ("image", "mask", "test")
    )
    images, tests = ([normalize(x, 1, 99.8, axis=(0, 1)) for x in xs] for xs in (images, tests))
    config = Config2D(
        n_rays=32,
        grid=(2, 2),
        n_channel_in=images[0].shape[-1],
        train_patch_size=(128, 128),
        train_tensorboard=False,
        train_reduce_lr=None,
        train_checkpoint=None,
    )
    with tempfile.TemporaryDirectory() as folder:
        model = StarDist2D(config, "peer", folder)
        model.prepare_for_training()
        model.callbacks.append(deadline := Deadline(float(seconds)))
        model.train(
            images,
            labels,
            (images[:1], labels[:1]),
            augmenter=augmented,
            epochs=1000,
            steps_per_epoch=STEPS_AN_EPOCH,
        )
        model.optimize_thresholds(images[:4], labels[:4], nms_threshs=[0.3], iou_threshs=[0.5])
        np.savez(out, *(model.predict_instances(image)[0] for image in tests))
    print(deadline.steps)


if __name__ == "__main__":
    {"speed": speed, "train": train}[sys.argv[1]](*sys.argv[2:])
