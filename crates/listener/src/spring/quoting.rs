/// The most characters of a key or value that a message repeats.
const MAX_QUOTED: usize = 120;

/// The user's text, made fit for a message.
pub(super) fn shown(text: &str) -> String {
    let cut = text.chars().nth(MAX_QUOTED).map_or("", |_| "...");
    text.chars().take(MAX_QUOTED).flat_map(char::escape_debug).chain(cut.chars()).collect()
}
