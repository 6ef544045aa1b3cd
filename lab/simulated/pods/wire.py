"""As much of protobuf as the device plugin API needs: strings and nested messages."""


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        byte = data[position]
        number, shift, position = number | (byte & 127) << shift, shift + 7, position + 1
        if byte < 128:
            return number, position


def field(number: int, value: str | bytes) -> bytes:
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def message(*values: str | bytes) -> bytes:
    """A message whose fields are numbered from 1."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def repeated(data: bytes, number: int) -> list[bytes]:
    values, position = [], 0
    while position < len(data):
        tag, position = _read_varint(data, position)
        size, position = _read_varint(data, position)
        if tag & 7 == 2:
            if tag >> 3 == number:
                values.append(data[position : position + size])
            position += size
    return values
