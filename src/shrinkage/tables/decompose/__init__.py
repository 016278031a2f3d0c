"""Robust PCA of a file: read it, split it, and write the parts in the same form."""

from pathlib import Path

from shrinkage.errors import InputError
from shrinkage.tables.decompose.matrices import TableOptions, read_array, read_table
from shrinkage.tables.decompose.pictures import PictureOptions, is_image, read_images
from shrinkage.tables.decompose.result import split
from shrinkage.tables.decompose.source import Source
from shrinkage.tables.decompose.video import VIDEO_SUFFIXES, read_video

__all__ = ["PictureOptions", "TableOptions", "open_source", "split"]


def open_source(file: Path, table: TableOptions, pictures: PictureOptions) -> Source:
    if file.is_dir():
        return read_images(file, pictures)
    if file.suffix.lower() in VIDEO_SUFFIXES:
        return read_video(file, pictures)
    if is_image(file):
        raise InputError(f"{file} is a single image. Give a folder of images of one scene.")
    if any(pictures):
        raise InputError("--width, --frames and --grey are for pictures. Leave them out.")
    return read_array(file) if file.suffix.lower() == ".npy" else read_table(file, table)
