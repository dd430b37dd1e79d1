from typing import Any

from numpy.typing import NDArray

def find_unusable(array: NDArray[Any]) -> tuple[int, ...] | None: ...
