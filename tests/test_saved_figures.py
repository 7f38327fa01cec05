"""Names in saved figures."""

import numpy as np
import pytest

from sst_napari.workflow.figures import Pane, write_figure


@pytest.mark.parametrize("names", [("José", "Josè"), ("Łuk", "Şuk"), ("Ольга", "Ирина")])
def test_a_png_tells_names_beyond_ascii_apart(names, tmp_path):
    files = [tmp_path / "first.png", tmp_path / "second.png"]
    for name, path in zip(names, files, strict=True):
        write_figure([[Pane(name, np.zeros((20, 120, 3), np.uint8))]], path)
    assert files[0].read_bytes() != files[1].read_bytes()
