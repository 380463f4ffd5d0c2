//! Everything that is printed passes through here, so that stored text cannot drive the terminal.

use std::fmt::Write as _;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use seshen_tokio::Timestamp;
use tabwriter::TabWriter;

/// The result of a command. It serializes as the `--json` form.
pub(crate) trait Report: Serialize {
    /// The form for people: rows of cells, which are aligned in columns.
    fn rows(&self) -> Vec<Vec<String>>;

    fn succeeded(&self) -> bool {
        true
    }
}

macro_rules! row {
    ($($cell:expr),*) => { vec![$($cell.to_string()),*] };
}

pub(crate) use row;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Table,
    Json,
}

impl Format {
    pub(crate) fn print(self, report: &impl Report) -> anyhow::Result<ExitCode> {
        match self.write(report, BufWriter::new(io::stdout().lock())) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ if report.succeeded() => Ok(ExitCode::SUCCESS),
            _ => Ok(ExitCode::FAILURE),
        }
    }

    fn write(self, report: &impl Report, mut out: impl Write) -> io::Result<()> {
        match self {
            Self::Json => {
                for line in serde_json::to_string_pretty(report)?.lines() {
                    writeln!(out, "{}", inert(line))?;
                }
            }
            Self::Table => {
                let mut table = TabWriter::new(&mut out);
                for row in report.rows() {
                    let cells: Vec<_> = row.iter().map(|cell| inert(cell)).collect();
                    writeln!(table, "{}", cells.join("\t"))?;
                }
                table.flush()?;
            }
        }
        out.flush()
    }
}

/// Writes what a terminal would obey as `\uXXXX`, which inside a JSON string means the same.
pub(crate) fn inert(text: &str) -> String {
    let mut inert = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            let _ = write!(inert, "\\u{:04x}", u32::from(c));
        } else {
            inert.push(c);
        }
    }
    inert
}

/// As in `2027-01-02T18:05:51Z`.
pub(crate) fn time(time: Timestamp) -> String {
    const YEAR_10000: u64 = 253_402_300_800_000;
    match time.as_millis() {
        YEAR_10000.. => "never".into(),
        millis => {
            let time = SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
            humantime::format_rfc3339_seconds(time).to_string()
        }
    }
}

pub(crate) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// A running count on standard error, if that is a terminal. It clears itself when dropped.
pub(crate) fn progress(what: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {human_pos} {msg} in {elapsed}");
    ProgressBar::no_length()
        .with_style(style.expect("the template is valid"))
        .with_message(what)
        .with_finish(ProgressFinish::AndClear)
}
