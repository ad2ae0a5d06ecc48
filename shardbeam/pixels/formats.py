"""The image formats that are read, how to tell them apart, and the limits on them."""

import re

MAX_PIXELS = 2**28
MAX_FILE_BYTES = 2**30
SIGNATURE_BYTES = 64

# Keyed by Pillow's name for the decoder. No other decoder is ever tried.
_FORMATS = {
    "JPEG": (rb"\xff\xd8\xff", "jpg jpeg jpe jfif jif pjpeg mpo"),
    "PNG": (rb"\x89PNG\r\n\x1a\n", "png apng"),
    "WEBP": (rb"RIFF....WEBP", "webp"),
    "GIF": (rb"GIF8[79]a", "gif"),
    "BMP": (rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp"),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", "tif tiff"),
    "PPM": (rb"P[1-6]\s+[#\d]", "ppm pgm pbm pnm"),
    "AVIF": (rb"....ftyp(?:(?:mif1|msf1)(?:....)*?)?avi[fs]", "avif avifs"),
    "HEIF": (rb"....ftyp(?:he[iv][cxms]|mif1|msf1)", "heic heif hif"),
    "JPEG2000": (rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51", "jp2 j2k jpf jpx"),
}
_SIGNATURES = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), magic) for name, (magic, _) in _FORMATS.items()),
    re.DOTALL,
)
EXTENSIONS = {extension for _, listed in _FORMATS.values() for extension in listed.split()}
# Camera raw files are TIFF inside, and would give their thumbnail instead of the picture.
UNSUPPORTED_EXTENSIONS = set(
    "arw cr2 cr3 dcm dng eps exr hdr ico jxl nef nrw orf pef psd raf rw2 srw svg tga".split()
)


def identify(data: bytes) -> str | None:
    match = _SIGNATURES.match(data[:SIGNATURE_BYTES])
    return match.lastgroup if match else None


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
