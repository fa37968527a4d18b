"""Has librdkafka write a record and read it back over a secured connection."""

import sys
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

VALUE = b"librdkafka" * 20_000
REFUSALS = (KafkaError._AUTHENTICATION, KafkaError._SSL)


def round_trip(topic: str, settings: dict[str, Any]) -> None:
    outcomes: list[KafkaError | int | None] = []

    def failed(error: KafkaError) -> None:
        # Under TLS 1.3 a refused certificate shows only at the first read.
        if error.code() in REFUSALS or "alert" in error.str():
            outcomes.append(error)

    def delivered(error: KafkaError | None, record: Message) -> None:
        outcomes.append(error or record.offset())

    producer = Producer({**settings, "error_cb": failed, "log_level": 0})
    producer.produce(topic, VALUE, partition=0, on_delivery=delivered)
    while not outcomes:
        producer.poll(0.05)
    offset = outcomes[0]
    producer.purge()
    producer.flush()
    if not isinstance(offset, int):
        raise KafkaException(offset)
    consumer = Consumer({**settings, "group.id": topic, "enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, 0, offset)])
    record = consumer.poll(100)
    consumer.close()
    if record is None or record.value() != VALUE:
        raise KafkaException("the record did not come back")


if __name__ == "__main__":
    for line in sys.stdin:
        name, *fields = line.rstrip("\n").split("\t")
        try:
            round_trip(name, dict(field.split("=", 1) for field in fields))
            print("ok", flush=True)
        except KafkaException as refusal:
            print("refused", " ".join(str(refusal).split()), flush=True)
