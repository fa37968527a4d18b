//! Progress bars. They are drawn on standard error, and only if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// For a tool that reads `total` bytes, if that is known.
pub(crate) fn bytes(total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => bar(total, "{bar:30} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left"),
        None => bar(total, "{spinner} {bytes}, {bytes_per_sec}"),
    }
}

/// For a tool that handles `total` records, if that is known.
pub(crate) fn records(total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => bar(total, "{bar:30} {human_pos}/{human_len} records, {eta} left"),
        None => bar(total, "{spinner} {human_pos} records"),
    }
}

fn bar(total: Option<u64>, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}
