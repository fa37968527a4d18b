//! Charts in SVG.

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
    let sides = outcome.series.iter().map(|series| (series.subject.to_string(), series.figure));
    let bound =
        row.bound.map(|(_, at)| ("Allowed".into(), Spread { least: at, median: at, most: at }));
    let bars: Vec<(String, Spread)> = sides.chain(bound).collect();
    let height = FIRST_BAR + BAR_STEP * bars.len() as f64 + 6.0;
    let most = bars.iter().map(|(_, figure)| figure.most).fold(f64::MIN_POSITIVE, f64::max);
    let x = |figure: f64| BARS_FROM + figure / most * BARS_WIDTH;
    let mut svg = opening(&title, height);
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

/// One panel for each series, with its title: a line on a scale from zero, over `minutes`.
pub(super) fn draw_lines(title: &str, minutes: f64, series: &[(String, Vec<f64>)]) -> String {
    const PANEL: f64 = 100.0;
    const PLOT: f64 = 60.0;
    const PLOT_WIDTH: f64 = WIDTH - 100.0;
    let (title, height) = (escape(title), FIRST_BAR + PANEL * series.len() as f64 + 10.0);
    let mut svg = opening(&title, height);
    for (place, (name, values)) in series.iter().enumerate() {
        let top = FIRST_BAR + PANEL * place as f64 + 24.0;
        let (most, floor) = (values.iter().copied().fold(f64::MIN_POSITIVE, f64::max), top + PLOT);
        let step = PLOT_WIDTH / (values.len().max(2) - 1) as f64;
        let points = values.iter().enumerate().map(|(at, value)| {
            format!("{:.0},{:.1}", 80.0 + step * at as f64, floor - value / most * PLOT)
        });
        let points = points.collect::<Vec<_>>().join(" ");
        let (name, most, name_y, most_y) = (escape(name), number(most), top - 10.0, top + 8.0);
        svg += &format!(
            r##"<text x="80" y="{name_y}">{name}</text>
<text x="72" y="{most_y}" text-anchor="end">{most}</text>
<text x="72" y="{floor}" text-anchor="end">0</text>
<path d="M80 {top}V{floor}h{PLOT_WIDTH}" fill="none" stroke="#afb8c1"/>
<polyline points="{points}" fill="none" stroke="#2f81f7" stroke-width="2"/>
"##
        );
    }
    let (x, y) = (80.0 + PLOT_WIDTH, height - 8.0);
    svg + &format!("<text x=\"{x}\" y=\"{y}\" text-anchor=\"end\">{minutes} min</text>\n</svg>\n")
}

/// It brings its own background, so that it can be read on a dark page too.
fn opening(title: &str, height: f64) -> String {
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="sans-serif" font-size="14" fill="#1f2328">
<title>{title}</title>
<rect width="{WIDTH}" height="{height}" rx="6" fill="#ffffff"/>
<text x="12" y="26" font-weight="bold">{title}</text>
"##
    )
}
