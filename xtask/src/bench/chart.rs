//! A row as a bar chart in SVG.

use super::figures::{Outcome, Spread, number};
use super::rows::Better;
use super::stage::Side;

const WIDTH: f64 = 780.0;
const BARS_FROM: f64 = 160.0;
const BARS_WIDTH: f64 = 460.0;
const FIRST_BAR: f64 = 44.0;
const BAR_STEP: f64 = 34.0;

/// One bar for each side's median, on a linear scale from zero, with a line across its spread.
pub(super) fn draw(outcome: &Outcome) -> String {
    let row = outcome.row;
    let better = if row.better == Better::Less { "less" } else { "more" };
    let title = escape(&format!("{} ({better} is better)", row.title));
    let sides = outcome.series.iter().map(|series| (series.side.to_string(), series.figure()));
    let bound =
        row.bound.map(|(_, at)| ("Limit".into(), Spread { least: at, median: at, most: at }));
    let bars: Vec<(String, Spread)> = sides.chain(bound).collect();
    let height = FIRST_BAR + BAR_STEP * bars.len() as f64 + 6.0;
    let most = bars.iter().map(|(_, figure)| figure.most).fold(f64::MIN_POSITIVE, f64::max);
    let x = |figure: f64| BARS_FROM + figure / most * BARS_WIDTH;
    // It brings its own background, so that it can be read on a dark page too.
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="sans-serif" font-size="14" fill="#1f2328">
<title>{title}</title>
<rect width="{WIDTH}" height="{height}" rx="6" fill="#ffffff"/>
<text x="12" y="26" font-weight="bold">{title}</text>
"##
    );
    for (place, (name, figure)) in bars.iter().enumerate() {
        let top = FIRST_BAR + BAR_STEP * place as f64;
        let (middle, baseline) = (top + 12.0, top + 17.0);
        let (width, least, most) = (x(figure.median) - BARS_FROM, x(figure.least), x(figure.most));
        let colour = if *name == Side::Klamm.to_string() { "#2f81f7" } else { "#afb8c1" };
        let name = escape(name);
        let label = escape(&format!("{} {}", number(figure.median), row.unit));
        let label_x = most + 8.0;
        svg += &format!(
            r##"<text x="12" y="{baseline}">{name}</text>
<rect x="{BARS_FROM}" y="{top}" width="{width:.1}" height="24" fill="{colour}"/>
<path d="M{least:.1} {middle}H{most:.1}m0 -4v8M{least:.1} {middle}m0 -4v8" stroke="#1f2328"/>
<text x="{label_x:.1}" y="{baseline}">{label}</text>
"##
        );
    }
    svg + "</svg>\n"
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
