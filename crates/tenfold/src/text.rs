//! Figures as the reports give them, here and on the command line.

use std::time::Duration;

/// A count with its noun, such as `1 node` or `2 nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// A time in milliseconds.
pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
