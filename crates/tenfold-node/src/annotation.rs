//! The wrapper that carries what a picture shows about an operation.

use std::collections::BTreeSet;
use std::time::Duration;

use tenfold_ir::{Category, Dim};

use crate::with_prefix;

/// What is known about an operation's work. [`NodeGraph::of`](crate::NodeGraph::of) wraps each operation in one, and a
/// [`Picture`](crate::Picture) shows it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Annotation {
    /// Its family.
    pub category: Category,
    /// Its arithmetic operations, with a multiply-add as two. Those of its branches and loop bodies are not included.
    pub flops: Dim,
    /// How long it took, if a run was measured.
    pub time: Option<Duration>,
    /// The relative error of its results in a lossy model, if that was measured.
    pub error: Option<f64>,
    /// The delegate that ran it.
    pub delegate: Option<String>,
    /// Anything else to say about it.
    pub remarks: Vec<String>,
}

impl Annotation {
    /// An operation that has not been measured.
    pub fn new(category: Category, flops: Dim) -> Self {
        Annotation {
            category,
            flops,
            time: None,
            error: None,
            delegate: None,
            remarks: Vec::new(),
        }
    }

    /// A count of operations as `8.18 GFLOP` or `8.18 GFLOP × batch`, if it is that simple.
    #[doc(hidden)]
    pub fn describe_flops(flops: &Dim) -> Option<String> {
        let symbols = BTreeSet::from_iter(flops.symbols());
        let each = flops.substitute(&|_| 1.into());
        let product = symbols.iter().fold(each.clone(), |product, symbol| {
            &product * &symbol.clone().into()
        });
        let count = with_prefix(
            each.as_usize().filter(|_| product == *flops)? as f64,
            "FLOP",
        );
        Some(
            symbols
                .iter()
                .fold(count, |text, symbol| format!("{text} × {symbol}")),
        )
    }

    /// What a run showed of it, as `1.250 ms on cpu`.
    #[doc(hidden)]
    pub fn describe_run(&self) -> Option<String> {
        let time = self
            .time
            .map(|time| format!("{:.3} ms", time.as_secs_f64() * 1e3));
        let words: Vec<_> = time
            .into_iter()
            .chain(self.delegate.as_ref().map(|name| format!("on {name}")))
            .chain(self.error.map(|error| format!("error {error:.4}")))
            .collect();
        (!words.is_empty()).then(|| words.join(" "))
    }
}
