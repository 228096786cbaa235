"""Progress bars, which appear only on a terminal and leave nothing behind."""

from typing import Any, NoReturn

from tqdm import tqdm


def progress_bar(wanted: bool, **options: Any) -> "tqdm[NoReturn]":
    return tqdm(leave=False, disable=None if wanted else True, **options)
