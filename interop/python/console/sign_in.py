"""Signing in and out, on a broker whose ACLs let only `root` see anything."""

from playwright.sync_api import expect

from .stage import Stage, press, rows

MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule"


def run(stage: Stage) -> None:
    _, url = stage.serve(
        "listeners=SASL_PLAINTEXT://127.0.0.1:0",
        "sasl.enabled.mechanisms=SCRAM-SHA-256",
        f'sasl.jaas.config={MODULE} required user_root="first" user_ann="second";',
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:root",
    )
    with stage.visit(url) as page:

        def sign_in(user: str, password: str) -> None:
            page.get_by_label("User").fill(user)
            page.get_by_label("Password", exact=True).fill(password)
            page.keyboard.press("Enter")

        def create() -> None:
            press(page, "Create topic")
            page.get_by_label("Name").fill("salaries")
            press(page, "Create")

        expect(page.get_by_label("User")).to_be_focused()
        sign_in("root", "second")
        expect(page.get_by_role("alert")).to_be_visible()
        sign_in("root", "first")
        create()
        expect(page.get_by_role("heading", level=1)).to_have_text("salaries")
        page.goto(url)
        expect(rows(page, "Topics")).to_contain_text(["salaries"])
        press(page, "Sign out root")

        sign_in("ann", "second")
        expect(page.get_by_text("There are no topics yet.")).to_be_visible()
        create()
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("ACLs do not allow")
        # As when the session has run out.
        page.evaluate("localStorage.setItem('klamm-session', 'ended')")
        expect(page.get_by_role("heading", name="Sign in to Klamm")).to_be_visible()
