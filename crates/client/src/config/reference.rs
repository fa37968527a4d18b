//! Writes `docs/client-settings.md` from the tables, and checks that it is current.

use std::path::Path;

use super::librdkafka::{ALIASES, DEFAULTS, IGNORED, Mapping, REFUSED};
use super::table::{INT_MAX, Kind, Role, Setting, Support};

const INTRODUCTION: &str = "\
# Client settings

<!-- Written from crates/client/src/config by `UPDATE_DOCS=1 cargo test -p klamm-client reference`. -->

The client takes Java 4.4's names, ranges and defaults, except where a row says otherwise.

```rust
let mut properties = Properties::from_file(\"client.properties\")?;
properties.set(\"linger.ms\", 20);
```

A file has Java's syntax and at most 1 MiB, in UTF-8, UTF-16 or Latin-1. A builder's typed methods
set the same settings. All are checked when the client, producer or consumer is built:

| Given | Outcome |
|---|---|
| A value out of range, or two that contradict each other | An error that names them |
| A name near a known one, such as `lingre.ms` | An error with a suggestion |
| A name near none, such as `schema.registry.url` | Logged and ignored |
| Another role's setting, such as `group.id` for a producer | Ignored |
| A setting marked **Ignored**, with other than its default | Logged and ignored |
| A setting marked **Refused**, with other than its default | An error |
";

const PRESET: &str = "
## Moving from rdkafka

`Properties::librdkafka` takes librdkafka's names and defaults. Names that are the same in Java need
no row here, and Java's names still work for what librdkafka lacks. `acks` is 0, 1 or all. A full
buffer makes a send wait for up to `max.block.ms`, where librdkafka fails at once.

```rust
let mut properties = Properties::new().librdkafka();
properties.set(\"metadata.broker.list\", \"localhost:9092\").set(\"message.timeout.ms\", 60_000);
```
";

fn code(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("`{text}`") }
}

fn row(setting: &Setting) -> String {
    let values = match setting.kind {
        Kind::Bool => "true, false".to_owned(),
        Kind::Number(i64::MIN, _) | Kind::Text | Kind::Secret => String::new(),
        Kind::Number(least, i64::MAX) => format!("{least} or more"),
        Kind::Number(least, INT_MAX) => format!("{least} to 2³¹-1"),
        Kind::Number(least, greatest) => format!("{least} to {greatest}"),
        Kind::Choice(choices) => choices.join(", "),
    };
    let mark = match setting.support {
        Support::Acts => "",
        Support::Ignored => "**Ignored.** ",
        Support::Refused => "**Refused.** ",
    };
    let Setting { name, default, about, .. } = setting;
    format!("| `{name}` | {} | {values} | {mark}{about} |\n", code(default))
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for (role, title) in Role::ALL.into_iter().zip(["Every client", "Producer", "Consumer"]) {
        page += &format!("\n## {title}\n\n| Setting | Default | Values | Meaning |\n");
        page += "|---|---|---|---|\n";
        page.extend(role.settings().map(row));
    }
    page += PRESET;
    page += "\n| librdkafka | Here | Values |\n|---|---|---|\n";
    for alias in ALIASES {
        let values = match alias.values {
            Mapping::Same => String::new(),
            Mapping::Kibibytes => "KiB become bytes".to_owned(),
            Mapping::Words(words) => {
                let words = words.iter().map(|(theirs, java)| format!("`{theirs}` is `{java}`"));
                words.collect::<Vec<_>>().join(", ")
            }
        };
        page += &format!("| `{}` | `{}` | {values} |\n", alias.theirs, alias.java);
    }
    page += "\nThe preset changes these defaults:\n\n| Of | Setting | Default |\n|---|---|---|\n";
    for (role, name, default) in DEFAULTS {
        page += &format!("| {role:?} | `{name}` | `{default}` |\n");
    }
    page += "\nThese have no counterpart:\n\n| librdkafka | Outcome |\n|---|---|\n";
    for (_, setting) in REFUSED {
        page += &format!("| `{}` | **Refused.** {} |\n", setting.name, setting.about);
    }
    for (why, names) in IGNORED {
        page += &format!("| `{}` | **Ignored.** {why} |\n", names.join("`, `"));
    }
    page
}

#[test]
fn the_reference_page_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/client-settings.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, page()).unwrap();
    }
    let written = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(written == page(), "run UPDATE_DOCS=1 cargo test -p klamm-client reference");
}
