"""Pictures of one scene, each a row of the matrix."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from shrinkage.errors import InputError
from shrinkage.numerics.arrays import Floats
from shrinkage.report.decomposition import plot_frames
from shrinkage.report.page import Figure
from shrinkage.tables.decompose.source import Source, require_room_to_split
from shrinkage.tables.limits import room
from shrinkage.tables.output import replacing
from shrinkage.tables.words import counted, quoted

_IMAGE_SUFFIXES = (
    ".bmp",
    ".gif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
)
_DEFAULT_ENTRIES = 50_000_000  # About a minute's work, in about 2 GB.
_DEEP_MODES = ("I;16", "I;16B", "I;16L", "I", "F")


class PictureOptions(NamedTuple):
    width: int | None = None
    frames: int | None = None
    grey: bool = False

    def size(
        self, file: Path, count: int, original: tuple[int, int], channels: int
    ) -> tuple[tuple[int, int], list[str]]:
        """The width and height to work at, and a note if they were chosen for the user."""
        if count < 2:
            raise InputError(f"{file} holds {counted(count, 'picture')}. It takes at least two.")
        width, height = original
        affordable = min(_DEFAULT_ENTRIES, room() // 20) / (count * width * height * channels)
        share = self.width / width if self.width else math.sqrt(affordable)
        size = original if share >= 1 else (_even(width * share), _even(height * share))
        require_room_to_split(
            count * math.prod(size) * channels, file, "Lower --width or --frames."
        )
        if self.width or size == original:
            return size, []
        return size, [
            f"The {count:,} pictures were shrunk from {width} × {height} to {size[0]} × {size[1]}. "
            "For more detail, use --width, --frames or --grey."
        ]


def _even(length: float) -> int:
    return max(2, 2 * round(length / 2))  # Video codecs want even sides.


@dataclass
class Pictures(Source):
    shape: tuple[int, ...]  # Height, width and, in colour, 3.

    nouns: ClassVar[tuple[str, str]] = ("frame", "pixel")
    first: ClassVar[int] = 1
    clustered: ClassVar[bool] = True

    def column_name(self, column: int) -> str:
        y, x, *channel = np.unravel_index(column, self.shape)
        return " ".join([f"x={x} y={y}", *(("red", "green", "blue")[c] for c in channel)])

    def extent(self) -> str:
        return f"{len(self.matrix):,} frames of {self.shape[1]} × {self.shape[0]} pixels"

    def picture(self, row: Floats, sparse: bool) -> Any:
        """One row in the input's type. Of the sparse part, only the magnitude can be shown."""
        row = np.abs(row) if sparse else row
        if self.matrix.dtype.kind == "u":
            row = np.rint(row).clip(0, np.iinfo(self.matrix.dtype).max)
        return row.astype(self.matrix.dtype).reshape(self.shape)

    def figure(self, low_rank: Floats, sparse: Floats, units: Floats | None) -> Figure:
        row = int(np.einsum("ij,ij->i", sparse, sparse).argmax())
        white = 255 if self.matrix.dtype == np.uint8 else float(np.nanmax(self.matrix[row])) or 1
        rows = self.matrix[row], low_rank[row], np.abs(sparse[row])
        pictures = [(each / white).reshape(self.shape) for each in rows]
        titles = f"frame {self.row_name(row)}", "background", "foreground"
        size = (8.4, 0.4 + 2.75 * min(self.shape[0] / self.shape[1], 2))
        caption = "The frame with the most foreground."
        return Figure(lambda axes: plot_frames(pictures, titles, axes), caption, size, panels=3)


@dataclass
class ImageFolder(Pictures):
    files: list[Path]
    unused: list[Path]

    def row_name(self, row: int) -> str:
        return self.files[row].name

    def inputs(self) -> list[Path]:
        return [*self.files, *self.unused]

    def outputs(self, folder: Path) -> tuple[list[Path], list[Path]]:
        names = [file.name for file in self.files]
        return [folder / "low_rank" / n for n in names], [folder / "sparse" / n for n in names]

    def write(self, part: Floats, files: list[Path], sparse: bool) -> None:
        for row, file in zip(part, files, strict=True):
            with replacing(file) as draft:
                image = Image.fromarray(self.picture(row, sparse))
                image.save(draft, Image.registered_extensions()[file.suffix.lower()], quality=95)


def is_image(file: Path) -> bool:
    return file.suffix.lower() in _IMAGE_SUFFIXES


def _natural_order(file: Path) -> tuple[list[Any], str]:
    """frame2 comes before frame10."""
    pieces = re.split(r"([0-9]+)", file.name.lower())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], file.name


def _open(file: Path) -> Image.Image:
    try:
        with Image.open(file) as image:
            return ImageOps.exif_transpose(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {file} as an image ({error}). Move it away.") from None


def read_images(folder: Path, options: PictureOptions) -> ImageFolder:
    visible = sorted((f for f in folder.iterdir() if f.name[0] != "."), key=_natural_order)
    images = [file for file in visible if is_image(file) and file.is_file()]
    files = images[: options.frames]
    if not files:
        raise InputError(
            f"{folder} holds no images. Use files ending in {', '.join(_IMAGE_SUFFIXES)}."
        )
    first = _open(files[0])
    deep = first.mode in _DEEP_MODES
    mode = "F" if deep else "L" if options.grey or first.mode in ("1", "L", "LA") else "RGB"
    size, notes = options.size(folder, len(files), first.size, Image.getmodebands(mode))
    dtype = np.uint8 if not deep else np.uint16 if "16" in first.mode else np.float32
    shape = (size[1], size[0], 3) if mode == "RGB" else size[::-1]
    matrix = np.empty((len(files), math.prod(shape)), dtype)
    for row, file in zip(matrix, files, strict=True):
        image = _open(file)
        if image.size != first.size or (deep or image.mode in _DEEP_MODES) > (
            image.mode == first.mode
        ):
            raise InputError(
                f"{file.name} is {_kind(image)}, but {files[0].name} is {_kind(first)}. "
                "Use images of one size and depth."
            )
        row[:] = np.asarray(image.convert(mode).resize(size, Image.Resampling.BOX)).ravel()
    if others := sorted({file.name for file in visible} - {file.name for file in images}):
        notes.append(f"Left out as no images: {quoted(others)}.")
    return ImageFolder(folder, matrix, notes, shape, files, images[len(files) :])


def _kind(image: Image.Image) -> str:
    return f"{image.width} × {image.height} ({image.mode})"
