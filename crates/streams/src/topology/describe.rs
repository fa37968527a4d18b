//! A topology as text.

use std::fmt;

use super::{Graph, Role};

/// Each part, with a line for each node: its number, what it does, and what feeds it.
pub(super) fn write(graph: &Graph, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    for (index, part) in graph.parts().iter().enumerate() {
        writeln!(f, "Sub-topology {index}{}", if part.is_global { " (global)" } else { "" })?;
        for &id in &part.nodes {
            let node = &graph.nodes[id];
            write!(f, "  {id}: {}", node.label.escape_debug())?;
            if let Role::Source(topic) | Role::Sink(topic) = node.role {
                write!(f, " {}", graph.topics[topic].name.escape_debug())?;
            }
            let name = |&store: &usize| graph.stores[store].name.escape_debug().to_string();
            let stores: Vec<String> = node.stores.iter().map(name).collect();
            if !stores.is_empty() {
                write!(f, " [{}]", stores.join(", "))?;
            }
            let parents: Vec<String> = node.parents.iter().map(usize::to_string).collect();
            if !parents.is_empty() {
                write!(f, " <- {}", parents.join(", "))?;
            }
            writeln!(f)?;
        }
    }
    Ok(())
}
