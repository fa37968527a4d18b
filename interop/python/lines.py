"""The arguments and lines that interop/README.md describes."""

import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

Headers = list[tuple[str, bytes | None]]


@dataclass
class Outgoing:
    codec: str
    partition: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


@dataclass
class Membership:
    group: str
    assignor: str
    instance: str | None = None


def main(
    produce: Callable[[str, str, list[Outgoing]], None],
    consume: Callable[[str, str, Membership, Callable[[], bool]], None],
) -> None:
    command, address, topic, *rest = sys.argv[1:]
    if command == "produce":
        produce(address, topic, [_parse(line) for line in sys.stdin.buffer.read().splitlines()])
    elif command == "consume":
        reader = threading.Thread(target=sys.stdin.read, daemon=True)
        reader.start()
        consume(address, topic, Membership(*rest), reader.is_alive)
    else:
        sys.exit(f"no such command: {command}")


def print_record(
    position: Iterable[int | None],
    key: bytes | None,
    value: bytes | None,
    headers: Iterable[tuple[str, bytes | None]],
) -> None:
    """Prints a record, whose `position` is its partition, offset and timestamp."""
    pairs = (f"{name}={'NULL' if text is None else text.decode()}" for name, text in headers)
    _print("record", *position, _show(key), _show(value), ",".join(pairs))


def announce(event: str, partitions: Iterable[int]) -> None:
    _print(event, *partitions)


def _print(*fields: object) -> None:
    sys.stdout.buffer.write("\t".join(map(str, fields)).encode() + b"\n")
    sys.stdout.buffer.flush()


def _show(text: bytes | None) -> str:
    return "-1:" if text is None else f"{len(text)}:{text.decode()}"


def _parse(line: bytes) -> Outgoing:
    codec, partition, timestamp, key, value, headers = line.split(b"\t")
    pairs = [header.split(b"=", 1) for header in headers.split(b",") if header]
    return Outgoing(
        codec.decode(),
        int(partition),
        int(timestamp),
        None if key == b"-1:" else key.split(b":", 1)[1],
        None if value == b"-1:" else value.split(b":", 1)[1],
        [(name.decode(), None if text == b"NULL" else text) for name, text in pairs],
    )
