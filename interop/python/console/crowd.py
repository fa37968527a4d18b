"""With 5,000 topics, a page is as small as with 50."""

import time

from playwright.sync_api import expect

from .kafka_side import Kafka
from .stage import Stage, press, rows

TOPICS = 5000
MAX_ELEMENTS = 1500


def run(stage: Stage) -> None:
    bootstrap, url = stage.serve()
    kafka = Kafka(bootstrap)
    for first in range(0, TOPICS, 1000):
        kafka.create({f"topic-{number:04}": 1 for number in range(first, first + 1000)})
    with stage.visit(f"{url}/#/groups") as page:

        def measure(what: str, table: str, first: str, count: int, started: float) -> None:
            expect(rows(page, table).first).to_contain_text(first)
            expect(rows(page, table)).to_have_count(count)
            seconds, elements = time.monotonic() - started, page.locator("*").count()
            print(f"{what}: {seconds:.2f} s, {elements} elements", flush=True)
            assert elements < MAX_ELEMENTS

        started = time.monotonic()
        page.goto(f"{url}/#/")
        measure("first page", "Topics", "topic-0000", 50, started)
        expect(page.get_by_text("1–50 of 5,000")).to_be_visible()
        started = time.monotonic()
        press(page, "Next page")
        measure("next page", "Topics", "topic-0050", 50, started)
        started = time.monotonic()
        page.get_by_label("Filter topics").fill("-499")
        measure("filter", "Topics", "topic-4990", 10, started)
        started = time.monotonic()
        page.goto(f"{url}/#/brokers/1")
        measure("a broker's replicas", "Replicas", "topic-0000", 50, started)
