"""What a worker process is asked to do. It imports this module, which is therefore light."""

import os

from sst_napari.errors import InputError


def act(what, progress):
    progress(what, 0.5)
    if what == "refuse":
        raise InputError("No.")
    return os._exit(1) if what == "die" else os.getpid()
