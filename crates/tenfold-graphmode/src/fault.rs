//! An error on its way out of the evaluator, gathering the places that it passes.

use crate::Error;
use crate::python::Val;
use crate::source::{File, Span};

pub type Result<T = Val> = std::result::Result<T, Box<Fault>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// A mistake in the program.
    Mistake,
    /// The program's own `raise`. Under a condition on a tensor, it waits for a run that reaches it.
    Raised,
    /// A limit, or something unsupported. No `except` may hide it.
    Fatal,
}

#[derive(Clone)]
pub struct Fault {
    pub class: String,
    pub message: String,
    pub severity: Severity,
    /// The object that was raised, if there is one.
    pub exception: Option<Val>,
    /// The place at fault and the calls that led there, each with its function. The library's own are left out.
    pub trace: Vec<(Span, String)>,
    /// The depth of the call that last added to the trace.
    pub traced_depth: usize,
    /// The library function that the program called, if the fault arose inside one.
    pub callee: Option<String>,
    pub notes: Vec<(Span, String)>,
}

impl Fault {
    pub fn new(class: &str, message: impl Into<String>) -> Box<Fault> {
        Box::new(Fault {
            class: class.into(),
            message: message.into(),
            severity: if matches!(class, "NotImplementedError" | "LimitError") {
                Severity::Fatal
            } else {
                Severity::Mistake
            },
            exception: None,
            trace: Vec::new(),
            traced_depth: usize::MAX,
            callee: None,
            notes: Vec::new(),
        })
    }

    pub fn unsupported(what: impl std::fmt::Display) -> Box<Fault> {
        Fault::new("NotImplementedError", format!("{what} is not supported"))
    }

    pub fn limit(message: impl Into<String>) -> Box<Fault> {
        Fault::new("LimitError", message)
    }

    /// Whether it is about something that Python or MindSpore may have, and tenfold lacks.
    pub fn is_unsupported(&self) -> bool {
        matches!(&*self.class, "NotImplementedError" | "AttributeError")
            && self.severity == Severity::Fatal
    }

    pub fn into_error(self, files: &[File]) -> Error {
        let locate = |(span, label): (Span, String)| files[span.file].locate(span.range, label);
        let label = |(index, (span, function))| match (index, &self.callee) {
            (0, Some(callee)) => (span, format!("in {function}, calling {callee}")),
            (0, None) => (span, format!("in {function}")),
            _ => (span, format!("called from {function}")),
        };
        let trace = self
            .trace
            .into_iter()
            .enumerate()
            .map(label)
            .map(locate)
            .collect();
        Error {
            class: self.class,
            message: self.message,
            notes: self.notes.into_iter().map(locate).collect(),
            trace,
        }
    }
}

/// Returns a fault of a Python class, with a formatted cause.
macro_rules! fail {
    ($class:ident, $($cause:tt)*) => { return Err($crate::fault::Fault::new(stringify!($class), format!($($cause)*))) };
}

pub(crate) use fail;
