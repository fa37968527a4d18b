//! Writes `docs/settings.md` from the table of settings.

use klamm_cluster::settings::{Key, MAX_VALUE_BYTES, Support, table};

pub(crate) fn run(check: bool) -> anyhow::Result<()> {
    crate::write_generated(&crate::root().join("docs/settings.md"), &page(), check)
}

fn page() -> String {
    let with = |support: Support| move |key: &&Key| key.support == support;
    let own = |key: &&Key| table::inheritor(key.name).is_none();
    format!(
        include_str!("settings_page.md"),
        max_file_mib = klamm_properties::MAX_FILE_BYTES >> 20,
        max_value_bytes = MAX_VALUE_BYTES,
        broker = rows(table::broker_keys().filter(with(Support::Acts)).filter(own), broker_row),
        topic = rows(table::topic_keys().filter(with(Support::Acts)), topic_row),
        harmless_topic = rows(table::topic_keys().filter(with(Support::Harmless)), topic_row),
        harmless_broker = names(table::broker_keys().filter(with(Support::Harmless)).filter(own)),
        unsupported_topic = names(table::topic_keys().filter(with(Support::Unsupported))),
        unsupported_broker = names(table::broker_keys().filter(with(Support::Unsupported))),
        security = names(table::broker_keys().filter(with(Support::Security))),
    )
}

fn rows<'a>(keys: impl Iterator<Item = &'a Key>, row: fn(&Key) -> String) -> String {
    keys.map(row).collect::<Vec<_>>().join("\n")
}

fn broker_row(key: &Key) -> String {
    format!("| {} | {} |", broker_name(key), facts(key))
}

fn topic_row(key: &Key) -> String {
    let on_broker = key.broker_names.iter().filter_map(|name| table::broker_key(name));
    let on_broker: Vec<String> = on_broker.map(broker_name).collect();
    format!("| `{}` | {} | {} |", key.name, facts(key), on_broker.join(", "))
}

fn broker_name(key: &Key) -> String {
    format!("`{}`{}", key.name, if key.dynamic { " (dynamic)" } else { "" })
}

fn facts(key: &Key) -> String {
    let default = match key.default {
        None | Some("") => "none".to_owned(),
        Some(default) => format!("`{default}`"),
    };
    format!("{} | {default} | {}", key.description(), key.allowed())
}

fn names<'a>(keys: impl Iterator<Item = &'a Key>) -> String {
    keys.map(|key| format!("- `{}`", key.name)).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_page_is_current() {
        run(true).unwrap();
    }

    #[test]
    fn the_page_names_every_setting() {
        let page = page();
        for key in table::broker_keys().chain(table::topic_keys()) {
            assert!(page.contains(&format!("`{}`", key.name)), "{}", key.name);
        }
    }
}
