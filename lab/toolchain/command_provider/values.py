"""Property values as the engine sends them: JSON, with markers for secrets, unknowns and assets."""

from typing import Any

Properties = dict[str, Any]

SIGNATURE = "4dabf18193072939515e22adb298388d"
SECRET = "1b47061264138c4ac30d75fd1eb44270"
ASSET = "c44067f5952c0a294b673a41bacd8c17"
UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


def signature(value: Any) -> str | None:
    return value.get(SIGNATURE) if isinstance(value, dict) else None


def is_object(value: Any) -> bool:
    return isinstance(value, dict) and SIGNATURE not in value


def is_secret(value: Any) -> bool:
    return signature(value) == SECRET


def secret(value: Any) -> Any:
    return value if is_secret(value) else {SIGNATURE: SECRET, "value": value}


def unwrap(value: Any) -> Any:
    while is_secret(value):
        value = value.get("value")
    return value


def is_unknown(value: Any) -> bool:
    return bool(unwrap(value) == UNKNOWN)


def reveal(value: Any) -> Any:
    """The value without any secret marker, at any depth."""
    value = unwrap(value)
    if isinstance(value, dict):
        return {key: reveal(item) for key, item in value.items()}
    return [reveal(item) for item in value] if isinstance(value, list) else value


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def same(old: Any, new: Any) -> bool:
    """Equality as the engine has it: secrecy counts, and an asset is its hash."""
    if isinstance(old, dict) and isinstance(new, dict):
        if signature(old) == signature(new) == ASSET:
            return bool(old.get("hash") == new.get("hash"))
        return old.keys() == new.keys() and all(same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same, old, new))
    return type(old) is type(new) and bool(old == new)
