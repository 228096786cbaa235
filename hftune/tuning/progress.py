"""Progress bars, which appear only on a terminal and leave nothing behind."""

from typing import Any

from tqdm import tqdm


def progress_bar(wanted: bool, **options: Any) -> "tqdm[Any]":
    return tqdm(leave=False, disable=None if wanted else True, **options)
