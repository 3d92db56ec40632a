//! Why a program was refused.

use std::fmt;

use tenfold_tensor::printable;

/// Why a program was refused. It displays as a compiler's message: the class, the cause, and each place with its line.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    pub(crate) class: String,
    pub(crate) message: String,
    pub(crate) notes: Vec<Location>,
    pub(crate) trace: Vec<Location>,
}

/// A place in a source file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Location {
    /// The file's path.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The character in the line, from 1.
    pub column: usize,
    pub(crate) label: String,
    pub(crate) excerpt: String,
}

impl Error {
    pub(crate) fn new(class: &str, message: impl Into<String>) -> Error {
        Error {
            class: class.into(),
            message: message.into(),
            notes: Vec::new(),
            trace: Vec::new(),
        }
    }

    /// Python's exception class, such as `TypeError`. It is `NotImplementedError` for what tenfold does not support,
    /// `LimitError` for a program past a limit, and `WeightsError` for weights that do not fit.
    pub fn class(&self) -> &str {
        &self.class
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The place at fault, then the calls that led there. It is empty if no one place is at fault.
    pub fn trace(&self) -> &[Location] {
        &self.trace
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_CALLS: usize = 12;
        let lines: Vec<_> = self.message.split('\n').map(printable).collect();
        write!(f, "{}: {}", printable(&self.class), lines.join("\n  "))?;
        let (place, calls) = self.trace.split_at(self.trace.len().min(1));
        for location in place
            .iter()
            .chain(&self.notes)
            .chain(calls.iter().take(SHOWN_CALLS))
        {
            write!(
                f,
                "\n{location}: {}\n{}",
                printable(&location.label),
                location.excerpt
            )?;
        }
        match calls.len().saturating_sub(SHOWN_CALLS) {
            0 => Ok(()),
            more => write!(f, "\nand {more} more calls"),
        }
    }
}

/// `model.py:LINE:COLUMN`.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", printable(&self.file), self.line, self.column)
    }
}
