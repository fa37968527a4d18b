// Signing in with Kafka's own credentials.

import { call, keepToken } from "./api.js";
import { form } from "./dialog.js";
import { h } from "./dom.js";
import { field, notice, select } from "./parts.js";

/** @param {Session} session @param {() => void} signedIn */
export function signInPage({ mechanisms, tls }, signedIn) {
  document.title = "Sign in · Klamm";
  const mechanism = select(mechanisms.map((name) => [name, name]));
  const user = h("input", { autocomplete: "username", autocapitalize: "off", required: true });
  const password = h("input", {
    type: "password",
    autocomplete: "current-password",
    required: true,
  });
  const token = h("textarea", { rows: 4, required: true });
  const files = h("input", { type: "file", multiple: true });
  const keyPassword = h("input", { type: "password", autocomplete: "off" });

  const byPassword = h("fieldset", {}, field("User", user), field("Password", password));
  const byToken = h("fieldset", {}, field("Token", token));
  const arrange = () => {
    byToken.hidden = byToken.disabled = mechanism.value !== "OAUTHBEARER";
    byPassword.hidden = byPassword.disabled = !byToken.hidden || !mechanisms.length;
  };
  mechanism.addEventListener("change", arrange);
  arrange();
  const hint =
    "In PEM, as one file or several." +
    (mechanisms.length ? "" : " Without them you are anonymous.");
  const certificate = h(
    "fieldset",
    {},
    field("Certificate and key", files, hint),
    field("The key's password, if any", keyPassword),
  );
  const optional = h(
    "details",
    {},
    h("summary", {}, "Add a client certificate"),
    certificate,
  );

  const fields = [
    !isSecureContext &&
      notice("warn", "This connection is not encrypted, so others could read what you enter."),
    byPassword,
    byToken,
    mechanisms.length > 1 && field("Mechanism", mechanism),
    tls && (mechanisms.length ? optional : certificate),
  ];
  const element = form(fields, h("button", { class: "primary" }, "Sign in"), async () => {
    const pem = await Promise.all([...(files.files ?? [])].map((file) => file.text()));
    const session = await call("sign-in", {
      mechanism: mechanism.value,
      user: user.value,
      password: password.value,
      token: token.value,
      certificate: pem.join("\n"),
      key_password: keyPassword.value,
    });
    keepToken(session.token);
    signedIn();
  });
  queueMicrotask(() => [user, token, files].find((control) => control.checkVisibility())?.focus());
  const words = h(
    "p",
    { class: "muted" },
    "Use your Kafka credentials. You can see and do what your ACLs allow.",
  );
  const head = h(
    "header",
    {},
    h("img", { src: "assets/icon.svg", alt: "" }),
    h("h1", {}, "Sign in to Klamm"),
    words,
  );
  return h("main", { class: "sign-in" }, h("div", { class: "card" }, head, element));
}
