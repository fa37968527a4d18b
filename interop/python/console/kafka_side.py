"""Setting the scene and checking it with librdkafka, which shares no code with the console."""

import time
from collections.abc import Callable, Mapping, Sequence

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from .stage import PATIENCE_S

Headers = list[tuple[str, str | bytes | None]]


class Kafka:
    def __init__(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap
        self.admin = AdminClient({"bootstrap.servers": bootstrap})
        self.producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True})

    def create(self, partitions: Mapping[str, int]) -> None:
        topics = [NewTopic(name, count) for name, count in partitions.items()]
        made = self.admin.create_topics(
            topics, operation_timeout=PATIENCE_S, request_timeout=PATIENCE_S
        )
        for future in made.values():
            future.result()

    def await_log(self, topic: str) -> None:
        """Kafka answers before a new log exists, and may then refuse a batch but take the next."""
        consumer = self.consumer("unused")
        patiently(lambda: consumer.get_watermark_offsets(TopicPartition(topic, 0), PATIENCE_S))
        consumer.close()

    def send(
        self, topic: str, values: Sequence[bytes], key: bytes = b"k", headers: Headers | None = None
    ) -> None:
        for value in values:
            self.producer.produce(topic, value, key, headers=headers or [], on_delivery=delivered)
        assert self.producer.flush(PATIENCE_S) == 0

    def consumer(self, group: str, client: str = "reader") -> Consumer:
        settings = {"group.id": group, "client.id": client, "auto.offset.reset": "earliest"}
        return Consumer(
            {"bootstrap.servers": self.bootstrap, "enable.auto.commit": False, **settings}
        )

    def commit(self, group: str, topic: str, offset: int) -> None:
        """A coordinator, or a new topic, may take a while to be known."""
        consumer, offsets = self.consumer(group), [TopicPartition(topic, 0, offset)]
        patiently(lambda: consumer.commit(offsets=offsets, asynchronous=False))
        consumer.close()

    def committed(self, group: str, topic: str) -> int:
        consumer = self.consumer(group)
        [found] = consumer.committed([TopicPartition(topic, 0)], PATIENCE_S)
        consumer.close()
        return found.offset

    def read(self, topic: str, partition: int, offset: int) -> Message:
        consumer = self.consumer("unused")
        consumer.assign([TopicPartition(topic, partition, offset)])
        message = consumer.poll(PATIENCE_S)
        consumer.close()
        assert message is not None and message.error() is None, message
        return message


def patiently(attempt: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            attempt()
            return
        except KafkaException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def delivered(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def dead_letter(topic: str, offset: int, group: str, kind: str, message: str) -> Headers:
    """The headers that a listener, or Spring Kafka, gives a record that it could not handle."""
    return [
        ("kafka_dlt-original-topic", topic),
        ("kafka_dlt-original-partition", (0).to_bytes(4, "big")),
        ("kafka_dlt-original-offset", offset.to_bytes(8, "big")),
        ("kafka_dlt-original-consumer-group", group),
        ("kafka_dlt-exception-fqcn", kind),
        ("kafka_dlt-exception-message", message),
    ]
