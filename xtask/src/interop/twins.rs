//! One of Klamm's commands and the tool of Kafka's that it stands in for, given the same arguments.

use std::process::Command;

use anyhow::{Result, ensure};

use super::process::eventually;
use super::stage::{GROUP_TOOL, PATIENT, Stage};

/// Whether lines must come in the same order. Kafka's tools print some in a hash table's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Same,
    Any,
}

/// Each side has a name of its own to change things under. In arguments, `@` is that name, `#` is
/// what the two names start with, and `FILE` is the path of a file.
#[derive(Debug)]
pub(super) struct Twins<'a> {
    stage: &'a Stage,
    command: &'a str,
    stem: &'a str,
    file: String,
    /// The title of a column that differs from one run to the next.
    varying: Option<&'a str>,
}

#[derive(Debug, PartialEq, Eq)]
struct Printed {
    text: String,
    succeeded: bool,
}

impl<'a> Twins<'a> {
    pub(super) fn new(stage: &'a Stage, command: &'a str, stem: &'a str) -> Twins<'a> {
        Twins { stage, command, stem, file: String::new(), varying: None }
    }

    /// The text of `FILE`, which may hold an `@`.
    pub(super) fn with_file(self, text: &str) -> Twins<'a> {
        Twins { file: text.to_owned(), ..self }
    }

    /// Compares tables with tabs between their columns in all but the values of this one.
    pub(super) fn without_column(self, title: &'a str) -> Twins<'a> {
        Twins { varying: Some(title), ..self }
    }

    /// Kafka's side's and Klamm's. They are equally long, so that columns are equally wide.
    pub(super) fn names(&self) -> [String; 2] {
        ["java", "ours"].map(|side| format!("{}-{side}", self.stem))
    }

    /// Runs each line once on each side, under that side's name. Both must print `expected`, and
    /// the same lines in any order.
    pub(super) fn change(&self, lines: &[&str], expected: &str) -> Result<()> {
        let [java, ours] = self.names();
        lines.iter().try_for_each(|line| {
            let (mut theirs, printed) = (self.kafkas(line, &java)?, self.klamms(line, &ours)?);
            theirs.text = theirs.text.replace(&java, &ours);
            compare(line, [theirs, printed], Order::Any, expected)
        })
    }

    /// Runs lines that change nothing, until both sides print the same, with `expected` in it.
    /// Both read what is under Klamm's name, and that must also be what is under Kafka's.
    pub(super) fn read(&self, lines: &[&str], order: Order, expected: &str) -> Result<()> {
        let [java, ours] = self.names();
        lines.iter().try_for_each(|line| {
            eventually(|| {
                let both = [self.kafkas(line, &ours)?, self.klamms(line, &ours)?];
                compare(line, both, order, expected)?;
                // Two topics differ in their ids, and a line with `#` may name both sides.
                if self.command == "topics" || line.contains('#') {
                    return Ok(());
                }
                let mut both = [self.klamms(line, &java)?, self.klamms(line, &ours)?];
                both.iter_mut().for_each(|side| side.text = side.text.replace(&java, &ours));
                compare(line, both, order, expected)
            })
        })
    }

    fn kafkas(&self, line: &str, name: &str) -> Result<Printed> {
        let class = match self.command {
            "topics" => "TopicCommand",
            "groups" => GROUP_TOOL,
            "configs" => "ConfigCommand",
            "acls" => "AclCommand",
            "offsets" => "GetOffsetShell",
            "delete-records" => "DeleteRecordsCommand",
            "transactions" => "TransactionsCommand",
            other => anyhow::bail!("{other} stands in for no known tool"),
        };
        self.with_args(line, name, |args| {
            let output = self.stage.offline_tool(class, args)?;
            let text = output.stdout.clone();
            // Two of the tools exit with 0 after an error, which Klamm's commands do not.
            let has_error = text.contains("\nError: ") || text.contains("\terror: ");
            Ok(Printed { succeeded: output.ok().is_ok() && !has_error, text })
        })
    }

    fn klamms(&self, line: &str, name: &str) -> Result<Printed> {
        let mut klamm = Command::new(self.stage.built.path("bin", "klamm")?);
        self.with_args(line, name, |args| {
            let output = klamm.arg(self.command).args(PATIENT).args(args).output()?;
            let text = String::from_utf8(output.stdout)?;
            Ok(Printed { text, succeeded: output.status.success() })
        })
    }

    fn with_args(
        &self,
        line: &str,
        name: &str,
        run: impl FnOnce(&[&str]) -> Result<Printed>,
    ) -> Result<Printed> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, self.file.replace('@', name))?;
        let path = file.path().to_string_lossy();
        let line = line.replace('@', name).replace('#', self.stem);
        let mut args = vec!["--bootstrap-server", &self.stage.address];
        args.extend(line.split_whitespace().map(|word| if word == "FILE" { &path } else { word }));
        let mut printed = run(&args)?;
        if let Some(title) = self.varying {
            printed.text = blanked(&printed.text, title);
        }
        Ok(printed)
    }
}

/// The table, without the digits under this title.
fn blanked(table: &str, title: &str) -> String {
    let column = table.split('\t').position(|cell| cell.trim() == title);
    let lines = table.split('\n').map(|line| {
        let cells = line.split('\t').enumerate().map(|(at, cell)| match Some(at) == column {
            true => cell.replace(|c: char| c.is_ascii_digit(), " "),
            false => cell.to_owned(),
        });
        cells.collect::<Vec<_>>().join("\t")
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn compare(line: &str, mut both: [Printed; 2], order: Order, expected: &str) -> Result<()> {
    let shown = format!("{line}\nKafka's: {:?}\nKlamm's: {:?}", both[0], both[1]);
    ensure!(both[0].text.contains(expected), "expected {expected:?} from {shown}");
    for side in &mut both {
        // The first of a resource's ACLs stands after a space, whichever that is.
        side.text = side.text.replace("\n \t", "\n \n\t");
        let mut lines = Vec::from_iter(side.text.split('\n').map(with_sorted_configs));
        if order == Order::Any {
            lines.sort();
        }
        side.text = lines.join("\n");
    }
    ensure!(both[0] == both[1], "they differ on {shown}");
    Ok(())
}

/// A topic's configs come in a hash table's order too.
fn with_sorted_configs(line: &str) -> String {
    let Some((start, configs)) = line.split_once("\tConfigs: ") else { return line.to_owned() };
    let mut configs = Vec::from_iter(configs.split(','));
    configs.sort_unstable();
    format!("{start}\tConfigs: {}", configs.join(","))
}
