"""The pictures in `docs/console.md`: three nodes, and a made-up shop's traffic."""

import json
import math
import random
import threading
import time

from playwright.sync_api import expect

from .kafka_side import Kafka, dead_letter
from .stage import Stage, follow, rows

# Each topic's partitions, and its records per second.
TOPICS = {
    "clicks": (12, 420),
    "customers": (3, 4),
    "inventory": (6, 35),
    "invoices": (3, 0),
    "orders": (6, 90),
    "orders-dlt": (1, 0),
    "payments": (6, 70),
    "shipments": (3, 22),
}
# Each group's topic, and the records per second that it manages.
GROUPS = {"billing": ("orders", 80), "analytics": ("clicks", 600), "ledger": ("payments", 100)}
TICK_S = 0.25
# Long enough for the charts to fill.
WATCH_MS = 45_000


def order(chance: random.Random) -> tuple[bytes, bytes]:
    customer = f"customer-{chance.randrange(1000, 9999)}"
    item = {"sku": chance.choice(["tea-earl-grey", "mug-blue", "kettle"]), "count": 2}
    total = chance.randrange(500, 9000) / 100
    value = {"id": chance.randrange(10**6), "total": total, "paid": True, "items": [item]}
    return customer.encode(), json.dumps(value, separators=(",", ":")).encode()


def trade(kafka: Kafka, stop: threading.Event) -> None:
    chance = random.Random(1)
    members = {group: kafka.consumer(group, f"{group}-1") for group in GROUPS}
    for group, member in members.items():
        member.subscribe([GROUPS[group][0]])
    last = time.monotonic()
    while not stop.wait(TICK_S):
        passed, last = time.monotonic() - last, time.monotonic()
        for phase, (topic, (_, rate)) in enumerate(TOPICS.items()):
            for _ in range(round(rate * passed * (1 + 0.35 * math.sin(last / 4 + phase)))):
                key, value = order(chance)
                kafka.producer.produce(topic, value, key)
        kafka.producer.poll(0)
        for group, member in members.items():
            if member.consume(round(GROUPS[group][1] * passed), 0):
                member.commit()


def open_shop(stage: Stage) -> str:
    """Gives the URL of its console."""
    bootstrap, url = stage.serve(flags=("--nodes", "3"))
    kafka, chance, stop = Kafka(bootstrap), random.Random(2), threading.Event()
    kafka.create({topic: partitions for topic, (partitions, _) in TOPICS.items()})
    failures = [
        ("shop::OutOfStock", "no stock is left"),
        ("shop::Declined", "the card has expired"),
    ]
    for offset in range(40, 400, 45):
        key, value = order(chance)
        headers = dead_letter("orders", offset, "billing", *chance.choice(failures))
        kafka.send("orders-dlt", [value], key, headers)
    trader = threading.Thread(target=trade, args=(kafka, stop))
    trader.start()
    stage.callback(kafka.producer.flush)
    stage.callback(trader.join)
    stage.callback(stop.set)
    return url


def run(stage: Stage, folder: str) -> None:
    with stage.visit(open_shop(stage)) as page:
        page.wait_for_timeout(WATCH_MS)
        page.screenshot(path=f"{folder}/console-overview.png")
        page.emulate_media(color_scheme="dark")
        follow(page, "orders-dlt")
        rows(page, "Records").first.click()
        expect(page.get_by_role("region", name="Value")).to_be_visible()
        page.screenshot(path=f"{folder}/console-record.png")
