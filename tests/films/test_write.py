import numpy as np
import pytest
from PIL import Image

from tblesion.films.write import write_png


@pytest.mark.parametrize("shape", [(7, 13), (7, 13, 3)])
def test_pillow_reads_back_the_same_pixels(tmp_path, shape):
    pixels = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8).swapaxes(0, 1)
    write_png(tmp_path / "a.png", pixels)
    np.testing.assert_array_equal(Image.open(tmp_path / "a.png"), pixels)
