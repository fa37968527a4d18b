//! Every Rust block in the README and the manual has a copy in its page's module.

use std::fs;
use std::path::{Path, PathBuf};

/// What a page says, and what its test says instead, so as to use its own cluster and files.
const STAND_INS: [(&str, &str); 6] = [
    ("#[tokio::main]\nasync fn main()", "let main = async ||"),
    ("\"localhost:9092\"", "servers"),
    ("tokio::signal::ctrl_c()", "shutdown"),
    ("\"client.properties\"", "&file"),
    ("\"application.properties\"", "&file"),
    ("\"word-count\", topology)", "\"word-count\", topology).state_dir(folder.path())"),
];

/// Starts a line of a block that stands for the reader's own code.
const GAP: &str = "\n// ...";

/// The README and the manual.
fn pages(root: &Path) -> Vec<PathBuf> {
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    docs.chain([root.join("README.md")]).collect()
}

/// Each line without its indentation, after a line feed.
fn flat(text: &str) -> String {
    text.lines().flat_map(|line| ["\n", line.trim()]).collect()
}

fn blocks(page: &str) -> Vec<String> {
    let page = flat(page);
    let blocks = page.split("\n```rust").skip(1).map(|rest| {
        let (block, _) = rest.split_once("\n```").expect("a block is closed");
        after_line(block).to_owned()
    });
    blocks.collect()
}

fn after_line(text: &str) -> &str {
    text.find('\n').map_or("", |end| &text[end..])
}

fn has_copy(source: &str, block: &str) -> bool {
    let block = STAND_INS.iter().fold(block.to_owned(), |block, (a, b)| block.replace(a, b));
    let source = flat(source);
    let mut parts = block.split(GAP).map(after_line);
    parts.try_fold(source.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

#[test]
fn every_block_has_a_copy_in_a_test() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut checked, mut missing) = (0, String::new());
    for page in pages(package.ancestors().nth(2).unwrap()) {
        let module = page.file_stem().unwrap().to_string_lossy().to_lowercase().replace('-', "_");
        let source = match include_str!("main.rs").contains(&format!("\nmod {module};")) {
            true => fs::read_to_string(package.join(format!("tests/docs/{module}.rs"))).unwrap(),
            false => String::new(),
        };
        for block in blocks(&fs::read_to_string(&page).unwrap()) {
            checked += 1;
            if !has_copy(&source, &block) {
                missing += &format!("\n\ntests/docs/{module}.rs lacks this, of {page:?}:{block}");
            }
        }
    }
    assert!(checked > 0, "no page has a Rust block");
    assert!(missing.is_empty(), "{missing}");
}

#[test]
fn a_copy_may_differ_only_in_indentation_stand_ins_and_gaps() {
    let page =
        "```sh\nls\n```\n```rust,no_run\r\na(\"localhost:9092\");\r\n// ...go...\nb();\nc();\n```";
    let [block] = &blocks(page)[..] else { panic!("it has one Rust block") };
    assert!(has_copy("  a(servers);\n  mine();\n  b();\n  c();", block));
    for source in [
        "a(\"localhost:9092\");\nb();\nc();",
        "// a(servers);\nb();\nc();",
        "a(servers);\nb();\nmine();\nc();",
        "b();\nc();\na(servers);",
        "a(servers);\nb();",
    ] {
        assert!(!has_copy(source, block), "{source}");
    }
}
