"""confluent-kafka, which is the current librdkafka."""

from collections.abc import Callable
from typing import cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

import lines


def produce(address: str, topic: str, records: list[lines.Outgoing]) -> None:
    def delivered(error: KafkaError | None, _: Message) -> None:
        if error is not None:
            raise KafkaException(error)

    producers = {
        codec: Producer(
            {"bootstrap.servers": address, "compression.type": codec, "enable.idempotence": True}
        )
        for codec in {record.codec for record in records}
    }
    for record in records:
        producers[record.codec].produce(
            topic,
            key=record.key,
            value=record.value,
            partition=record.partition,
            timestamp=record.timestamp,
            headers=[(name, text) for name, text in record.headers],
            on_delivery=delivered,
        )
    for producer in producers.values():
        producer.flush()


def consume(address: str, topic: str, member: lines.Membership, go_on: Callable[[], bool]) -> None:
    instance = {} if member.instance is None else {"group.instance.id": member.instance}
    remote = member.assignor.removeprefix("server-")
    protocol = (
        {"partition.assignment.strategy": member.assignor, "heartbeat.interval.ms": "300"}
        if remote == member.assignor
        else {"group.protocol": "consumer", "group.remote.assignor": remote}
    )
    consumer = Consumer(
        {
            "bootstrap.servers": address,
            "group.id": member.group,
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 200,
            "check.crcs": True,
            **protocol,
            **instance,
        }
    )
    consumer.subscribe(
        [topic],
        on_assign=lambda _, some: lines.announce("assigned", (p.partition for p in some)),
        on_revoke=lambda _, some: lines.announce("revoked", (p.partition for p in some)),
    )
    while go_on():
        record = consumer.poll(0.1)
        if record is None:
            continue
        if record.error() is not None:
            raise KafkaException(record.error())
        position = (record.partition(), record.offset(), record.timestamp()[1])
        headers = cast(lines.Headers, record.headers() or [])
        lines.print_record(position, record.key(), record.value(), headers)
    consumer.close()


if __name__ == "__main__":
    lines.main(produce, consume)
