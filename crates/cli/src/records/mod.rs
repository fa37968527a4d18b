//! The forms in which tools read and print records.

pub(crate) mod consumer_groups;
pub(crate) mod deserializer;
pub(crate) mod internal;
pub(crate) mod json_lines;
pub(crate) mod object;
pub(crate) mod options;
#[cfg(test)]
mod tests;

/// The simple name of a Java class that is in one of `packages`, or is given without a package.
pub(crate) fn class_name<'a>(class: &'a str, packages: &[&str]) -> Option<&'a str> {
    match class.trim().rsplit_once('.') {
        Some((package, name)) => packages.contains(&package).then_some(name),
        None => Some(class.trim()),
    }
}
