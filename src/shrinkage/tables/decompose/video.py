"""Videos, through PyAV."""

import itertools
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats
from shrinkage.tables.decompose.pictures import PictureOptions, Pictures
from shrinkage.tables.output import replacing

# The codecs to write each kind with, best first. A kind that has none is written as .mp4.
_MPEG = ("libx264", "mpeg4")
_CODECS = {
    ".avi": ("mpeg4",),
    ".mkv": _MPEG,
    ".mov": _MPEG,
    ".mp4": _MPEG,
    ".webm": ("libvpx-vp9",),
}
VIDEO_SUFFIXES = (*_CODECS, ".gif", ".m4v", ".mpeg", ".mpg", ".mts", ".ogv", ".wmv")
_QUALITY = {
    "mpeg4": {"qmin": "2", "qmax": "2"},
    "libx264": {"crf": "16"},
    "libvpx-vp9": {"crf": "16"},
}


def _pyav() -> Any:
    try:
        import av
    except ImportError:
        raise InputError("Videos need PyAV. Run: pip install av") from None
    return av


def _open(file: Path, mode: str = "r") -> Any:
    # A playlist named like a video must not reach beyond local files.
    local = {"protocol_whitelist": "file"} if mode == "r" else {}
    return _pyav().open(str(file.absolute()), mode, container_options=local)


@dataclass
class Video(Pictures):
    rate: Fraction

    def _format(self) -> tuple[str, str]:
        suffix, known = self.file.suffix.lower(), _pyav().codecs_available
        usable = ((s, c) for s in (suffix, ".mp4") for c in _CODECS.get(s, ()) if c in known)
        return next(usable)

    def outputs(self, folder: Path) -> tuple[list[Path], list[Path]]:
        suffix = self._format()[0]
        return [folder / f"background{suffix}"], [folder / f"foreground{suffix}"]

    def write(self, part: Floats, files: list[Path], sparse: bool) -> None:
        av, codec = _pyav(), self._format()[1]
        height, width, *colour = self.shape
        to_even = [(0, height % 2), (0, width % 2), *[(0, 0)] * len(colour)]
        with replacing(files[0]) as draft, _open(draft, "w") as container:
            stream = container.add_stream(codec, self.rate, _QUALITY[codec])
            stream.width, stream.height = width + width % 2, height + height % 2
            stream.pix_fmt = "yuv420p"
            for row in part:
                picture = np.pad(self.picture(row, sparse), to_even, "edge")
                frame = av.VideoFrame.from_ndarray(picture, "rgb24" if colour else "gray")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())


def read_video(file: Path, options: PictureOptions) -> Video:
    av = _pyav()
    file.stat()  # A missing file gets the usual message.
    try:
        return _decode(file, options)
    except av.FFmpegError as error:
        raise InputError(f"Cannot read {file} as a video: {error.strerror}.") from None


def _decode(file: Path, options: PictureOptions) -> Video:
    with _open(file) as container:
        if not container.streams.video:
            raise InputError(f"{file} holds no pictures. Give a video.")
        packets = (packet for packet in container.demux(video=0) if packet.size)
        count = sum(1 for _ in itertools.islice(packets, options.frames))
    with _open(file) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        grey = options.grey or (stream.format is not None and "gray" in stream.format.name)
        original = stream.codec_context.width, stream.codec_context.height
        size, notes = options.size(file, count, original, 1 if grey else 3)
        pictures = []
        for frame in itertools.islice(container.decode(stream), options.frames):
            shrunk = frame.reformat(*size, "gray" if grey else "rgb24", interpolation="AREA")
            pictures.append(np.rot90(shrunk.to_ndarray(), round(frame.rotation / 90)))
        rate = Fraction(stream.average_rate or 25).limit_denominator(1001)
    if len(pictures) < 2:
        raise InputError(f"{file} holds fewer than two pictures that can be read. Give a video.")
    matrix = np.array(pictures).reshape(len(pictures), -1)
    return Video(file, matrix, notes, pictures[0].shape, rate)
