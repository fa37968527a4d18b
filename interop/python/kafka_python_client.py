"""kafka-python, which has a protocol implementation of its own."""

from collections.abc import Callable, Iterable

from kafka.consumer.group import KafkaConsumer
from kafka.consumer.subscription_state import ConsumerRebalanceListener
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.producer.kafka import KafkaProducer
from kafka.structs import TopicPartition

import lines

ASSIGNORS = {"range": RangePartitionAssignor, "cooperative-sticky": CooperativeStickyAssignor}


class Announcer(ConsumerRebalanceListener):
    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        lines.announce("assigned", (p.partition for p in assigned))

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        lines.announce("revoked", (p.partition for p in revoked))


def produce(address: str, topic: str, records: list[lines.Outgoing]) -> None:
    producers = {
        codec: KafkaProducer(
            bootstrap_servers=address,
            compression_type=None if codec == "none" else codec,
            enable_idempotence=True,
        )
        for codec in {record.codec for record in records}
    }
    deliveries = [
        producers[r.codec].send(topic, r.value, r.key, r.headers, r.partition, r.timestamp)
        for r in records
    ]
    for delivery in deliveries:
        delivery.get()
    for producer in producers.values():
        producer.close()


def consume(address: str, topic: str, member: lines.Membership, go_on: Callable[[], bool]) -> None:
    consumer = KafkaConsumer(
        bootstrap_servers=address,
        group_id=member.group,
        group_instance_id=member.instance,
        partition_assignment_strategy=[ASSIGNORS[member.assignor]],
        auto_offset_reset="earliest",
        auto_commit_interval_ms=200,
        heartbeat_interval_ms=300,
    )
    consumer.subscribe([topic], listener=Announcer())
    # If it joins before it has metadata it must join again, and it never finishes a join of that
    # kind that outlasts a poll. This call fetches the metadata first.
    consumer.topics()
    while go_on():
        for records in consumer.poll(timeout_ms=500).values():
            for r in records:
                lines.print_record((r.partition, r.offset, r.timestamp), r.key, r.value, r.headers)
    consumer.close()


if __name__ == "__main__":
    lines.main(produce, consume)
