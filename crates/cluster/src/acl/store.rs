//! All of a cluster's ACLs, indexed so that a decision reads only those that could matter.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use super::{Acl, Entry, Pattern, PatternType, ResourceType, WILDCARD};

/// The most that a cluster holds.
pub const MAX_ACLS: usize = 100_000;

/// One pattern's entries, in order, which is first by principal. Never empty.
pub(super) type Entries = Arc<Vec<Entry>>;
type Names = BTreeMap<Arc<str>, Entries>;

static NO_NAMES: Names = Names::new();

/// A set of ACLs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acls {
    /// Has no empty maps, so that equal sets are equal.
    patterns: BTreeMap<(ResourceType, PatternType), Names>,
    count: usize,
}

impl Acls {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn contains(&self, Acl { pattern, entry }: &Acl) -> bool {
        let entries = self.names(pattern.resource_type, pattern.pattern_type).get(&pattern.name);
        entries.is_some_and(|entries| entries.binary_search(entry).is_ok())
    }

    pub(crate) fn insert(&mut self, Acl { pattern, entry }: Acl) {
        let names = self.patterns.entry((pattern.resource_type, pattern.pattern_type)).or_default();
        let entries = names.entry(pattern.name).or_default();
        if let Err(at) = entries.binary_search(&entry) {
            Arc::make_mut(entries).insert(at, entry);
            self.count += 1;
        }
    }

    pub(crate) fn remove(&mut self, Acl { pattern, entry }: &Acl) {
        let types = (pattern.resource_type, pattern.pattern_type);
        let Some(names) = self.patterns.get_mut(&types) else { return };
        let Some(entries) = names.get_mut(&pattern.name) else { return };
        let Ok(at) = entries.binary_search(entry) else { return };
        Arc::make_mut(entries).remove(at);
        self.count -= 1;
        if entries.is_empty() {
            names.remove(&pattern.name);
        }
        if names.is_empty() {
            self.patterns.remove(&types);
        }
    }

    /// All of them, in order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Acl> {
        self.patterns.iter().flat_map(|(&(resource_type, pattern_type), names)| {
            names.iter().flat_map(move |(name, entries)| {
                let pattern = Pattern { resource_type, pattern_type, name: name.clone() };
                entries.iter().map(move |it| Acl { pattern: pattern.clone(), entry: it.clone() })
            })
        })
    }

    /// The kinds of pattern that there are.
    pub(super) fn kinds(&self) -> impl Iterator<Item = (ResourceType, PatternType)> {
        self.patterns.keys().copied()
    }

    pub(super) fn names(&self, resource_type: ResourceType, pattern_type: PatternType) -> &Names {
        self.patterns.get(&(resource_type, pattern_type)).unwrap_or(&NO_NAMES)
    }

    /// The patterns of one kind that cover the resource called `name`.
    pub(super) fn covering<'a>(
        &'a self,
        resource_type: ResourceType,
        pattern_type: PatternType,
        name: &'a str,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a Entries)> {
        let names = self.names(resource_type, pattern_type);
        let is_literal = pattern_type == PatternType::Literal;
        let literals =
            [is_literal.then_some(WILDCARD), (is_literal && name != WILDCARD).then_some(name)];
        let literals = literals.into_iter().flatten().filter_map(|name| names.get_key_value(name));
        literals.chain(prefixes(names, if is_literal { "" } else { name }))
    }
}

/// The names that `rest` begins with, longest first. Each step finds one, or skips all that share
/// more with the nearest name than `rest` does.
fn prefixes<'a>(
    names: &'a Names,
    mut rest: &'a str,
) -> impl Iterator<Item = (&'a Arc<str>, &'a Entries)> {
    std::iter::from_fn(move || {
        while !rest.is_empty() {
            let found @ (name, _) =
                names.range::<str, _>((Unbounded, Included(rest))).next_back()?;
            let shared = name.bytes().zip(rest.bytes()).take_while(|(a, b)| a == b).count();
            let is_prefix = shared == name.len();
            let mut end = shared.saturating_sub(usize::from(is_prefix));
            while !rest.is_char_boundary(end) {
                end -= 1;
            }
            rest = &rest[..end];
            if is_prefix {
                return Some(found);
            }
        }
        None
    })
}

/// The entries that name exactly this principal.
pub(super) fn of_principal<'a>(entries: &'a [Entry], principal: &str) -> &'a [Entry] {
    let from = &entries[entries.partition_point(|entry| *entry.principal < *principal)..];
    &from[..from.partition_point(|entry| *entry.principal == *principal)]
}
