"""The readers that leave all the work to Pillow."""

import functools
import io

from PIL import Image

from shardbeam.errors import ShardbeamError
from shardbeam.pixels.source_image import Decoded, SourceImage

_EXIF_ORIENTATION = 0x0112


def exif_orientation(block: bytes) -> int:
    """1 if it is absent or nonsense."""
    try:
        exif = Image.Exif()
        exif.load(block)
        value = exif.get(_EXIF_ORIENTATION)
    except MemoryError:
        raise
    except Exception:  # Broken EXIF does not spoil a good picture.
        return 1
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


class PillowImage(SourceImage):
    def __init__(self, data: bytes, format: str) -> None:
        super().__init__(data, format)
        self.image = Image.open(io.BytesIO(data), formats=[format])
        self._read_metadata()

    def _read_metadata(self) -> None:
        info = self.image.info
        self.size = self.image.height, self.image.width
        self.orientation = exif_orientation(info["exif"]) if "exif" in info else 1
        profile = info.get("icc_profile")
        self.profile = profile if isinstance(profile, bytes) else None

    def decode(self, reduction: int) -> Decoded:
        self.image.load()
        self._read_metadata()  # Pillow may have turned the picture, or found more metadata.
        return self.image

    def close(self) -> None:
        self.image.close()


@functools.cache
def _enable_heif() -> None:
    try:
        import pillow_heif
    except ImportError:
        raise ShardbeamError(
            "Reading HEIC needs an extra: run `pip install pillow-heif`, or install shardbeam"
            " with [heic]."
        ) from None
    pillow_heif.register_heif_opener(thumbnails=False, decode_threads=1)


class HeifImage(PillowImage):
    def __init__(self, data: bytes, format: str) -> None:
        _enable_heif()
        super().__init__(data, format)
