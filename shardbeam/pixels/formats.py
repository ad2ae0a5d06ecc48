"""The source formats, how to tell them apart, and the limits on them. Light to import."""

import re
from typing import NamedTuple

MAX_PIXELS = 2**28
MAX_FILE_BYTES = 2**30
SIGNATURE_BYTES = 64


class Format(NamedTuple):
    signature: bytes
    """A regular expression for the first bytes."""
    extensions: str
    reader: str
    """The subclass of `SourceImage` that opens and decodes it, as module:class in this package."""
    may_be_deep: bool = False
    """Its samples may have more than 8 bits, to which `--range` applies."""


FORMATS = {
    "JPEG": Format(rb"\xff\xd8\xff", "jpg jpeg jpe jfif jif pjpeg mpo", "jpeg:JpegImage"),
    "PNG": Format(rb"\x89PNG\r\n\x1a\n", "png apng", "png:PngImage", may_be_deep=True),
    "WEBP": Format(rb"RIFF....WEBP", "webp", "pillow_formats:WebpImage"),
    "GIF": Format(rb"GIF8[79]a", "gif", "pillow_formats:PillowImage"),
    "BMP": Format(
        rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp", "pillow_formats:PillowImage"
    ),
    "TIFF": Format(rb"II[*+]\0|MM\0[*+]", "tif tiff", "tiff:TiffImage", may_be_deep=True),
    "PPM": Format(rb"P[1-6]\s+[#\d]", "ppm pgm pbm pnm", "netpbm:NetpbmImage", may_be_deep=True),
    "AVIF": Format(
        rb"....ftyp(?:(?:mif1|msf1)(?:....)*?)?avi[fs]", "avif avifs", "pillow_formats:AvifImage"
    ),
    "HEIF": Format(
        rb"....ftyp(?:he[iv][cxms]|mif1|msf1)", "heic heif hif", "pillow_formats:HeifImage"
    ),
    "JPEG2000": Format(
        rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
        "jp2 j2k jpf jpx",
        "jpeg2000:Jpeg2000Image",
        may_be_deep=True,
    ),
}
"""By Pillow's name for each. No other decoder is ever tried."""

_SIGNATURES = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), kind.signature) for name, kind in FORMATS.items()),
    re.DOTALL,
)
_BY_EXTENSION = {name: kind for kind in FORMATS.values() for name in kind.extensions.split()}
EXTENSIONS = set(_BY_EXTENSION)
# Camera raw files are TIFF inside, and would give their thumbnail instead of the picture.
UNSUPPORTED_EXTENSIONS = set(
    "arw cr2 cr3 dcm dng eps exr hdr ico jxl nef nrw orf pef psd raf rw2 srw svg tga".split()
)


def identify(data: bytes) -> str | None:
    match = _SIGNATURES.match(data[:SIGNATURE_BYTES])
    return match.lastgroup if match else None


def may_be_deep(path: str) -> bool:
    """Whether an image of this name may have more than 8 bits, as one of unknown extension may."""
    kind = _BY_EXTENSION.get(path.rpartition(".")[2].lower())
    return kind is None or kind.may_be_deep


def explain_unknown(data: bytes) -> str:
    """Why a file with no known signature is not an image."""
    head = data[:512].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not data:
        return "empty file"
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the image; run `git lfs pull`"
    if head.startswith(b"<"):
        return "an HTML or XML page, not an image"
    return f"not an image in a supported format (it starts with {data[:8]!r})"
