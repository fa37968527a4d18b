//! The page and what it loads, which are part of the binary.

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const SVG: &str = "image/svg+xml";

/// A match holds no table of pointers, which every start of the binary would have to relocate.
macro_rules! assets {
    ($name:expr, $($media:ident: $($file:literal)+;)+) => {
        match $name {
            $($($file => Some(($media, include_str!(concat!("../assets/", $file)))),)+)+
            _ => None,
        }
    };
}

/// The media type and the content at a path.
pub(crate) fn find(path: &str) -> Option<(&'static str, &'static str)> {
    if path == "/" {
        return Some((HTML, include_str!("../assets/index.html")));
    }
    assets! { path.strip_prefix("/assets/")?,
        SVG: "icon.svg";
        CSS: "frame.css" "controls.css" "data.css";
        SCRIPT: "actions.js" "api.js" "app.js" "brokers.js" "chart.js" "dialog.js" "dom.js"
            "format.js" "groups.js" "live.js" "overview.js" "parts.js" "payload.js" "record.js"
            "records.js" "series.js" "sign-in.js" "table.js" "topic.js";
    }
}
