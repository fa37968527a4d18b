//! Did you mean...?

/// The known name that `typed` most likely stands for, if any is close.
///
/// Case does not count, and neither does the choice of `.`, `_` or `-` between words.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let max_edits = (typed.len() / 4).clamp(1, 3);
    let plain = |name: &str| name.to_ascii_lowercase().replace(['_', '-'], ".");
    let typed = plain(typed);
    known
        .into_iter()
        // This also bounds the quadratic work below, however long `typed` is.
        .filter(|name| name.len().abs_diff(typed.len()) <= max_edits)
        .map(|name| (strsim::osa_distance(&typed, &plain(name)), name))
        .filter(|(edits, _)| *edits <= max_edits)
        .min()
        .map(|(_, name)| name)
}
