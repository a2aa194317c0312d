"""Turns a picture into an image that every provider takes."""

import base64
import io
import warnings

from perch_lsp.errors import PerchError
from perch_lsp.types.messages import Image

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_MAX_SIDE = 2000  # in pixels: Anthropic's limit for a request with many images
_MAX_BYTES = 1_000_000
_QUALITIES = (85, 60, 30)


def image_of(data: bytes) -> tuple[Image, str] | None:
    """Return the picture as a PNG or JPEG of bounded size, and a description. Call it in a thread.

    Return None if the data is no PNG, JPEG, GIF or WebP, and raise if it is a damaged one.
    """
    from PIL import Image as Pillow
    from PIL import ImageOps, UnidentifiedImageError

    warnings.filterwarnings("ignore", category=Pillow.DecompressionBombWarning)
    try:
        with Pillow.open(io.BytesIO(data), formats=_FORMATS) as opened:
            kind, picture = opened.format, ImageOps.exif_transpose(opened)
            if picture.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip
                picture = picture.point(lambda value: value / 256)
            picture = picture.convert("RGBA")
    except UnidentifiedImageError:
        return None
    except Pillow.DecompressionBombError:
        raise PerchError("has too many pixels") from None
    except (OSError, SyntaxError, ValueError):
        raise PerchError("is damaged") from None
    description = "{:,} x {:,} pixels".format(*picture.size)
    if max(picture.size) > _MAX_SIDE:
        picture.thumbnail((_MAX_SIDE, _MAX_SIDE))
        description += ", scaled to {:,} x {:,}; crop it to see details".format(*picture.size)
        kind = None
    if kind not in ("PNG", "JPEG"):
        picture.save(buffer := io.BytesIO(), kind := "PNG")
        data = buffer.getvalue()
    for quality in _QUALITIES:
        if len(data) > _MAX_BYTES:
            flat = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture)
            flat.convert("RGB").save(buffer := io.BytesIO(), kind := "JPEG", quality=quality)
            data = buffer.getvalue()
    return Image(f"image/{kind.lower()}", base64.b64encode(data).decode()), description
