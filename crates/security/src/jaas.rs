//! `sasl.jaas.config`: a login module's class, a flag, `name="value"` pairs, and a semicolon.
//!
//! Beyond Java's syntax, the semicolon may be missing, the whole may stand in quotes, and a value
//! without quotes runs to the next space.

use crate::{ConfigError, Options, Secret};

const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];

/// The login modules whose work is built in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Module {
    Plain,
    Scram,
    OAuthBearer,
}

/// One login module's entry.
#[derive(Clone, Debug)]
pub struct Jaas {
    pub module: Module,
    pub options: Options,
}

/// An error never repeats the text, of which any part may be a secret.
pub fn parse(text: &str) -> Result<Jaas, ConfigError> {
    read(text).map_err(|why| ConfigError(format!("sasl.jaas.config is not valid: {why}")))
}

fn read(text: &str) -> Result<Jaas, String> {
    let text = text.trim();
    let unquoted = ['"', '\''].iter().find_map(|&q| text.strip_prefix(q)?.strip_suffix(q));
    let mut rest = Rest(unquoted.unwrap_or(text));
    let module = module(rest.word())?;
    let flag = rest.word();
    if !FLAGS.iter().any(|known| known.eq_ignore_ascii_case(flag)) {
        return Err("`required` must follow the login module".into());
    }
    let mut options = Vec::new();
    while !rest.is_at_end() && !rest.take(';') {
        let name = if rest.0.starts_with(['"', '\'']) { rest.value()? } else { rest.word().into() };
        if name.is_empty() || !rest.take('=') {
            return Err(format!("option number {} is not name=\"value\"", options.len() + 1));
        }
        options.push((name, Secret::from(rest.value()?)));
    }
    if !rest.is_at_end() {
        return Err("it must end at the semicolon, after one login module".into());
    }
    Ok(Jaas { module, options: options.into_iter().collect() })
}

fn module(class: &str) -> Result<Module, String> {
    // Some platforms put a prefix of their own before Kafka's packages.
    let is_kafkas = class.contains("org.apache.kafka.common.security.");
    match class.rsplit('.').next().unwrap_or_default() {
        "PlainLoginModule" if is_kafkas => Ok(Module::Plain),
        "ScramLoginModule" if is_kafkas => Ok(Module::Scram),
        "OAuthBearerLoginModule" if is_kafkas => Ok(Module::OAuthBearer),
        "Krb5LoginModule" => Err("Krb5LoginModule is Kerberos, which is not supported".into()),
        "IAMLoginModule" => Err("IAMLoginModule is a Java class: for Amazon MSK's IAM, use \
                                 OAUTHBEARER and give the client a token source"
            .into()),
        name if name.ends_with("LoginModule") && name.chars().all(char::is_alphanumeric) => {
            Err(format!("this {name} is not one of Kafka's own, and Java classes cannot be loaded"))
        }
        _ => Err("it must start with the full name of Kafka's PlainLoginModule, \
                  ScramLoginModule or OAuthBearerLoginModule"
            .into()),
    }
}

/// What has not been read yet.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    /// Passes spaces, comments, and the backslashes that joined lines in another file.
    fn skip(&mut self) {
        loop {
            self.0 = self.0.trim_start();
            self.0 = if let Some(comment) = self.0.strip_prefix("/*") {
                comment.split_once("*/").map_or("", |(_, rest)| rest)
            } else if let Some(comment) = self.0.strip_prefix("//") {
                comment.split_once('\n').map_or("", |(_, rest)| rest)
            } else if let Some(rest) = self.0.strip_prefix('\\') {
                rest
            } else {
                return;
            };
        }
    }

    fn is_at_end(&mut self) -> bool {
        self.skip();
        self.0.is_empty()
    }

    fn take(&mut self, sign: char) -> bool {
        self.skip();
        self.0.strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn until(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(ends).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn word(&mut self) -> &'a str {
        self.skip();
        self.until(|c| c.is_whitespace() || "=;\\".contains(c))
    }

    fn value(&mut self) -> Result<String, String> {
        self.0 = self.0.trim_start();
        if self.0.starts_with(['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) {
            return Err("it has typographic quotes, which must be plain ones".into());
        }
        let mut chars = self.0.chars();
        let Some(quote @ ('"' | '\'')) = chars.next() else {
            return Ok(self.until(|c| c.is_whitespace() || c == ';').to_owned());
        };
        let mut value = String::new();
        loop {
            match chars.next().ok_or("a quote is not closed")? {
                '\\' => value.extend(chars.next().map(unescape)),
                c if c == quote => break,
                c => value.push(c),
            }
        }
        self.0 = chars.as_str();
        Ok(value)
    }
}

fn unescape(c: char) -> char {
    match c {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => other,
    }
}
