"""Operations on text that the standard library lacks."""


def shared_start(first: str, second: str) -> str:
    differences = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return first[: next(differences, len(second))]
