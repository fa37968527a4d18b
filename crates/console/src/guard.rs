//! Keeps other sites' pages from driving the console through a visitor's browser.

use std::net::{Ipv4Addr, Ipv6Addr};

use hyper::header::{CONTENT_TYPE, HOST, ORIGIN};
use hyper::{HeaderMap, StatusCode};

use crate::problem::{Problem, Result};

/// A site can point its own name at this address, and its pages then count as the console's own.
/// It cannot do that with `localhost`, or with an address.
pub(crate) fn check_host(headers: &HeaderMap, known: &[String]) -> Result<()> {
    let host = header(headers, HOST.as_str()).unwrap_or_default();
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    let is_known = name.parse::<Ipv4Addr>().is_ok()
        || bracketed.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok())
        || name.eq_ignore_ascii_case("localhost")
        || known.iter().any(|known| known.eq_ignore_ascii_case(name));
    if is_known {
        return Ok(());
    }
    Err(Problem::forbidden(format!(
        "the console does not answer to the name {name:?}: start it with --allow-host, or \
         `klamm serve` with --console-allow-host"
    )))
}

/// A call must come from the console's own page, or from a program that is no browser.
pub(crate) fn check_call(headers: &HeaderMap) -> Result<()> {
    let is_own = |origin: &str| {
        // With https, a proxy stands in front.
        let authority = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
        let both = authority.zip(header(headers, HOST.as_str()));
        both.is_some_and(|(authority, host)| authority.eq_ignore_ascii_case(host))
    };
    if !header(headers, ORIGIN.as_str()).is_none_or(is_own)
        || header(headers, "sec-fetch-site").is_some_and(|site| site != "same-origin")
    {
        return Err(Problem::forbidden(
            "only the console's own pages may call it; a proxy must pass the Host header on",
        ));
    }
    // No form can send this type, and no other site's script without a leave that is never given.
    let media = header(headers, CONTENT_TYPE.as_str()).and_then(|value| value.split(';').next());
    if media.is_none_or(|media| !media.trim().eq_ignore_ascii_case("application/json")) {
        let status = StatusCode::UNSUPPORTED_MEDIA_TYPE;
        return Err(Problem::new(status, "a call's Content-Type must be application/json"));
    }
    Ok(())
}

/// One that is not text counts as empty, which matches nothing.
pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
