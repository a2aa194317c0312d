"""Real pictures for tests."""

import base64
import io
import random

from PIL import Image


def picture(width, height, kind="PNG", *, noise=False):
    """The bytes of a picture in one colour, or of noise, which doesn't compress."""
    size = (width, height)
    if noise:
        image = Image.frombytes("RGB", size, random.Random(size[0]).randbytes(width * height * 3))
    else:
        image = Image.new("RGB", size, "teal")
    image.save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def opened(encoded):
    """The picture that a request holds as base64, in either alphabet."""
    return Image.open(io.BytesIO(base64.urlsafe_b64decode(encoded)))
