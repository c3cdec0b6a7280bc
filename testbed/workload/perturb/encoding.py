"""Writes a perturbed clip as its source was written, since its size decides how long the upload takes."""

import zlib
from io import BytesIO

from testbed.workload.datasets.media import Clip

_LOSSY = ("VORBIS", "OPUS", "MPEG_LAYER_III")
_SEARCH_STEPS = 5
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def encode_clip(clip: Clip, size: int) -> bytes:
    """Under a lossy codec, with the setting that comes nearest to `size` bytes."""
    if clip.subtype not in _LOSSY:
        # A floating-point WAV holds the time at which it was written.
        return _write(clip._replace(subtype="PCM_32") if clip.subtype in ("FLOAT", "DOUBLE") else clip, None)
    low, high, tries = 0.0, 1.0, []
    for _ in range(_SEARCH_STEPS + 2 * (clip.subtype == "OPUS")):  # Speech uses only the end of its range.
        level = (low + high) / 2
        tries.append(_write(clip, level))
        low, high = (level, high) if len(tries[-1]) > size else (low, level)
    nearest = min(tries, key=lambda content: abs(len(content) - size))
    return _without_serial(nearest) if clip.format == "OGG" else nearest


def _write(clip: Clip, level: float | None) -> bytes:
    import soundfile

    content = BytesIO()
    shape = (clip.rate, clip.sound.shape[1], clip.subtype)
    try:
        with soundfile.SoundFile(content, "w", *shape, format=clip.format, compression_level=level) as file:
            for start in range(0, len(clip.sound), 2**15):  # Vorbis overflows the stack on one long write.
                file.write(clip.sound[start : start + 2**15])
    except soundfile.LibsndfileError as error:
        raise ValueError(f"cannot write {clip.subtype} audio; save the clip as WAV or FLAC") from error
    return content.getvalue()


def _without_serial(ogg: bytes) -> bytes:
    """libsndfile gives each Ogg stream a random serial number, so no two would have the same bytes."""
    pages, start = [], 0
    while start < len(ogg):
        body = start + 27 + ogg[start + 26]
        page = bytearray(ogg[start : body + sum(ogg[start + 27 : body])])
        page[14:18], page[22:26] = b"\1\0\0\0", bytes(4)
        # Ogg's checksum is zlib's with every bit in the other order, and without its two inversions.
        checksum = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
        page[22:26] = checksum.to_bytes(4, "big").translate(_MIRRORED)
        pages.append(page)
        start += len(page)
    return b"".join(pages)
