from contextlib import AbstractContextManager

LEVERS: dict[str, int]

def without(*names: str) -> AbstractContextManager[None]: ...
