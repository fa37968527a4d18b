//! Standard output: buffered, in Kafka's tables or as JSON, and quiet when its reader has gone.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;

const BUFFER_BYTES: usize = 64 << 10;

/// Flatten it into the arguments of a tool that prints.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Format {
    /// Prints JSON, one object on each line
    #[arg(long)]
    pub(crate) json: bool,
}

/// Standard output. What has been flushed has left the process.
///
/// Pass its errors up with `?`: for a closed pipe, `main` then exits quietly with 0.
#[derive(Debug)]
pub(crate) struct Output(BufWriter<File>);

impl Output {
    /// The caller must flush it.
    pub(crate) fn new() -> io::Result<Output> {
        // Rust's own handle would search everything for line ends, and buffer it again.
        let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        Ok(Output(BufWriter::with_capacity(BUFFER_BYTES, file)))
    }

    /// Runs `print`, and flushes what it wrote even if it then failed.
    pub(crate) fn with<T>(
        print: impl FnOnce(&mut Output) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let mut out = Output::new()?;
        let (printed, flushed) = (print(&mut out), out.flush());
        let value = printed?;
        flushed?;
        Ok(value)
    }

    pub(crate) fn line(&mut self, line: impl Display) -> io::Result<()> {
        writeln!(self, "{line}")
    }

    /// One line of JSON.
    pub(crate) fn json(&mut self, value: &impl serde::Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut *self, value)?;
        self.write_all(b"\n")
    }
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(explain)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).map_err(explain)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(explain)
    }
}

/// Tells standard output's broken pipe from a socket's, which is a failure.
#[derive(Debug)]
struct Unwritten(io::Error);

impl Display for Unwritten {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cannot write to standard output: {}", self.0)
    }
}

impl std::error::Error for Unwritten {}

#[cold]
fn explain(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), Unwritten(error))
}

pub(crate) fn is_broken_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Whether `error` only says that nobody reads [`Output`] any more.
pub(crate) fn is_closed(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|error| {
        is_broken_pipe(error) && error.get_ref().is_some_and(|inner| inner.is::<Unwritten>())
    })
}

/// A failure that the tool has already printed. `main` only sets the exit code.
#[derive(Debug)]
pub(crate) struct Reported;

impl Reported {
    /// The end of a tool that has `printed` some results. A closed pipe does not hide a failure.
    pub(crate) fn unless(all_is_well: bool, printed: anyhow::Result<()>) -> anyhow::Result<()> {
        match printed {
            Err(error) if all_is_well || !is_closed(&error) => Err(error),
            _ if all_is_well => Ok(()),
            _ => Err(Reported.into()),
        }
    }
}

impl Display for Reported {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the tool has printed what failed")
    }
}

impl std::error::Error for Reported {}

/// Says something on standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub(crate) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A name that someone else chose, with control characters escaped so that it stays on its line.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect::<String>().into()
}

/// A cell for a value that may be missing, as Kafka's tables show it.
pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// How a column of a [`Table`] is padded.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Width {
    /// To this width. A longer cell pushes the rest of its row to the right.
    Fixed(usize),
    /// To its longest cell, and at least to this width.
    AtLeast(usize),
}

/// Left-aligned columns with a space between them, as Kafka's tools print them.
#[derive(Debug)]
pub(crate) struct Table {
    widths: Vec<Width>,
    /// For each column that a row has a cell for, whether it is printed.
    shown: Vec<bool>,
    /// The first holds the titles.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Width)>) -> Table {
        Table::showing(columns.into_iter().map(|(title, width)| (title, width, true)))
    }

    /// A table that prints only the columns marked `true`. Rows have cells for the others too.
    pub(crate) fn showing<'a>(columns: impl IntoIterator<Item = (&'a str, Width, bool)>) -> Table {
        let columns = Vec::from_iter(columns);
        let shown = columns.iter().map(|(_, _, is_shown)| *is_shown).collect();
        let printed = columns.into_iter().filter(|(_, _, is_shown)| *is_shown);
        let (titles, widths) = printed.map(|(title, width, _)| (title.to_owned(), width)).unzip();
        Table { widths, shown, rows: vec![titles] }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let cells = Vec::from_iter(cells);
        assert_eq!(cells.len(), self.shown.len(), "a row has a cell for each column");
        let printed = cells.iter().zip(&self.shown).filter(|(_, is_shown)| **is_shown);
        self.rows.push(printed.map(|(cell, _)| plain(cell.as_ref()).into()).collect());
    }

    pub(crate) fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let longest = |column: usize| self.rows.iter().map(move |row| row[column].chars().count());
        let widths = self.widths.iter().enumerate().map(|(column, width)| match *width {
            Width::Fixed(width) => width,
            Width::AtLeast(least) => longest(column).fold(least, usize::max),
        });
        let widths: Vec<usize> = widths.collect();
        for row in &self.rows {
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let (gap, padding) = (column.min(1), width.saturating_sub(cell.chars().count()));
                write!(out, "{}{cell}{}", " ".repeat(gap), " ".repeat(padding))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
