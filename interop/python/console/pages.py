"""Every page and action, on Klamm or on the cluster that is given."""

import re
from urllib.parse import quote

from playwright.sync_api import Page, expect

from .kafka_side import Kafka, dead_letter
from .stage import PATIENCE_S, Stage, follow, press, rows, toast

HOSTILE = '<img src=x onerror=alert(1)><b id="injected">"\'&amp;/../?#%'
# JavaScript's numbers would round it to ...992.
LARGE = 2**53 + 1


def run(stage: Stage, bootstrap: str | None = None) -> None:
    bootstrap, url = (bootstrap, stage.console(bootstrap)) if bootstrap else stage.serve()
    kafka = Kafka(bootstrap)
    kafka.create({"web-orders": 1, "web-orders-dlt": 1, "web-odd": 1})
    kafka.await_log("web-orders")
    kafka.send("web-orders", [b'{"order":%d}' % number for number in range(120)])
    with stage.visit(url) as page:
        for case in [cluster, browsing, keyboard, topic_actions, groups, dead_letters, hostile]:
            page.goto(f"{url}/#/")
            expect(page.get_by_role("heading", name="Overview")).to_be_focused()
            case(page, kafka, url)
            print("ok", case.__name__, flush=True)
    with stage.visit(stage.console(bootstrap, "--read-only") + "/#/topics/web-orders") as page:
        expect(rows(page, "Records")).to_have_count(50)
        expect(page.get_by_text("Read-only")).to_be_visible()
        expect(page.get_by_role("button", name="Send record")).to_have_count(0)


def open_topic(page: Page, topic: str) -> None:
    page.get_by_label("Filter topics").fill(topic)
    expect(rows(page, "Topics").first.get_by_role("link")).to_have_text(topic)
    follow(page, topic)


def cluster(page: Page, kafka: Kafka, url: str) -> None:
    expect(page.locator(".verdict h2")).to_have_text("Healthy")
    page.get_by_label("Filter topics").fill("WEB-ORD")
    expect(rows(page, "Topics").first.locator("td")).to_contain_text(["web-orders", "120"])
    expect(rows(page, "Topics")).to_have_count(2)
    expect(page.get_by_role("img", name=re.compile(r"Throughput: \d"))).to_be_visible()
    page.get_by_role("link", name="Brokers").click()
    expect(rows(page, "Brokers")).to_contain_text([kafka.bootstrap])
    rows(page, "Brokers").get_by_role("link").click()
    page.get_by_label("Filter topics").fill("web-odd")
    expect(rows(page, "Replicas")).to_have_text([re.compile("web-odd.*Leader.*1 of 1 in sync")])
    follow(page, "Disks")
    expect(rows(page, "Disks")).to_contain_text(["In use"])
    follow(page, "Settings")
    page.get_by_label("Filter settings").fill("num.partitions")
    expect(rows(page, "Settings").first).to_contain_text("num.partitions")

    light = "rgb(245, 247, 249)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    press(page, "Light or dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def browsing(page: Page, kafka: Kafka, url: str) -> None:
    open_topic(page, "web-orders")
    records = rows(page, "Records")
    expect(records.first).to_contain_text('{"order":119}')
    press(page, "Next page")
    expect(records.first).to_contain_text('{"order":69}')
    page.get_by_label("Start").select_option("offset")
    page.get_by_label("Offset", exact=True).fill("117")
    press(page, "Search")
    expect(records.get_by_role("button")).to_have_text(["117", "118", "119"])
    page.get_by_label("Start").select_option("time")
    page.get_by_label("Time", exact=True).fill("2001-01-01T00:00")
    page.get_by_role("searchbox").fill(":7}")
    press(page, "Search")
    expect(records.get_by_role("button")).to_have_text(["7"])
    press(page, "Live tail")
    expect(page.get_by_text("Following.")).to_be_visible()
    kafka.send("web-orders", [b"other", b'{"late":7}'])
    expect(records.first).to_contain_text('{"late":7}')
    expect(records.filter(has_text="other")).to_have_count(0)
    follow(page, "Partitions")
    expect(rows(page, "Partitions")).to_contain_text(["122"])


def keyboard(page: Page, kafka: Kafka, url: str) -> None:
    keys = page.keyboard
    for key, title in [("b", "Brokers"), ("g", "Groups"), ("o", "Overview")]:
        keys.press(key)
        expect(page.get_by_role("heading", name=title, level=1)).to_be_focused()
    keys.press("/")
    keys.type("web-orders")
    expect(rows(page, "Topics").get_by_role("link")).to_have_text(["web-orders", "web-orders-dlt"])
    for key in ["ArrowDown", "j", "k"]:
        keys.press(key)
    # The focus outlasts a refresh.
    kafka.send("web-orders", [b"by keyboard"])
    expect(rows(page, "Topics").first).to_contain_text("123")
    expect(page.get_by_role("link", name="web-orders", exact=True)).to_be_focused()
    keys.press("Enter")
    expect(rows(page, "Records")).to_have_count(50)
    keys.press("j")
    keys.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("by keyboard")
    keys.press("Escape")
    expect(rows(page, "Records").first.get_by_role("button")).to_be_focused()
    page.get_by_role("heading", level=1).focus()
    keys.press("Tab")
    keys.press("Enter")
    expect(page.get_by_role("textbox", name="Key")).to_be_focused()
    keys.type("typed")
    keys.press("Control+Enter")
    expect(rows(page, "Records").first).to_contain_text("typed")
    keys.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    keys.press("Escape")


def topic_actions(page: Page, kafka: Kafka, url: str) -> None:
    press(page, "Create topic")
    page.get_by_label("Name").fill("web-orders")
    press(page, "Create")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("already exists")
    page.get_by_label("Name").fill("web-made")
    page.get_by_label("Partitions").fill("2")
    page.get_by_label("Settings").fill(" retention.ms = 86400000 \n\n")
    press(page, "Create")
    expect(page.get_by_role("heading", level=1)).to_have_text("web-made")
    follow(page, "Settings")
    expect(
        rows(page, "Settings").filter(has_text="86400000").filter(has_text="Topic")
    ).to_have_text(re.compile("^retention.ms.*1 day"))
    press(page, "Send record")
    page.get_by_label("Form of the key").select_option("hex")
    page.get_by_role("textbox", name="Key").fill("00 ff")
    page.get_by_role("textbox", name="Value").fill("héllo")
    page.get_by_label("Headers").fill("a=b=c")
    page.get_by_role("dialog").get_by_label("Partition").fill("1")
    with toast(page, "Sent to web-made, partition 1, offset 0."):
        press(page, "Send")
    sent = kafka.read("web-made", 1, 0)
    assert (sent.key(), sent.value()) == (b"\0\xff", "héllo".encode())
    assert sent.headers() == [("a", b"b=c")]


def groups(page: Page, kafka: Kafka, url: str) -> None:
    kafka.commit("web-billing", "web-orders", 100)
    open_topic(page, "web-orders")
    follow(page, "Groups")
    follow(page, "web-billing")
    expect(page.get_by_role("img", name="Lag: 24 records")).to_be_visible()
    press(page, "Reset offsets")
    page.get_by_label("Reset to").select_option("shift")
    page.get_by_role("dialog").get_by_role("textbox").fill("-30")
    press(page, "Preview")
    expect(rows(page, "Preview")).to_contain_text(["Repeats 30"])
    assert kafka.committed("web-billing", "web-orders") == 100
    press(page, "Reset 1 partition")
    expect(page.get_by_role("img", name="Lag: 54 records")).to_be_visible()
    assert kafka.committed("web-billing", "web-orders") == 70


def dead_letters(page: Page, kafka: Kafka, url: str) -> None:
    headers = dead_letter("web-orders", LARGE, "web-billing", "OutOfStock", "no more tea")
    kafka.send("web-orders-dlt", [b'{"id":%d,"a":[]}' % LARGE], b"\0\1binary", headers)
    open_topic(page, "web-orders-dlt")
    page.get_by_text("no more tea").click()
    expect(page.get_by_role("region", name="Dead letter")).to_contain_text(f"offset {LARGE:,}")
    expect(page.get_by_role("region", name="Key")).to_contain_text("00 01 62 69 6e 61 72 79")
    value = page.get_by_role("region", name="Value").locator("pre").text_content()
    assert value == f'{{\n  "id": {LARGE},\n  "a": []\n}}', value
    press(page, "Replay")
    with toast(page, "Replayed to web-orders, partition 0, offset 124."):
        page.get_by_role("dialog", name="Replay").get_by_role("button", name="Replay").click()
    replayed = kafka.read("web-orders", 0, 124)
    assert (replayed.key(), replayed.headers()) == (b"\0\1binary", None)


def hostile(page: Page, kafka: Kafka, url: str) -> None:
    def is_text(where: str, times: int) -> None:
        repeated = re.compile(f"({re.escape(HOSTILE)}.*){{{times}}}", re.DOTALL)
        expect(page.locator(where)).to_contain_text(repeated)
        assert page.locator("#injected, main img, dialog img").count() == 0

    headers = [*dead_letter(HOSTILE, 0, HOSTILE, HOSTILE, HOSTILE), (HOSTILE, HOSTILE)]
    kafka.send("web-odd", [f"{HOSTILE}\u202e".encode()], HOSTILE.encode(), headers)
    kafka.commit(HOSTILE, "web-odd", LARGE)
    open_topic(page, "web-odd")
    is_text("main", 3)
    expect(rows(page, "Records")).to_contain_text(["\\u202e"])
    rows(page, "Records").get_by_role("button").click()
    is_text("dialog", 12)

    page.goto(f"{url}/#/groups")
    page.get_by_label("Filter groups").fill("<img")
    follow(page, HOSTILE)
    expect(rows(page, "Offsets")).to_contain_text([f"{LARGE:,}"])
    member = kafka.consumer(HOSTILE, HOSTILE)
    member.subscribe(["web-orders"])
    first = member.poll(PATIENCE_S)
    assert first is not None and first.error() is None, first
    follow(page, "Members")
    is_text("main", 3)
    member.close()
    page.goto(f"{url}/#/topics/{quote(HOSTILE, safe='')}")
    # The group's page had the same heading.
    expect(page.get_by_role("button", name="Send record")).to_be_visible()
    is_text("h1", 1)
