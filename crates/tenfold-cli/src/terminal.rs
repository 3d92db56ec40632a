//! What several commands print.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;
use tenfold::Deviation;
use tenfold::node::is_unprintable;
use tenfold::opt::verify::Agreement;
use tenfold::text::counted;

use crate::Result;
use crate::table::Table;

/// Often enough that a bar's clock skips no second.
const REDRAW_PERIOD: Duration = Duration::from_millis(250);

/// A bar on standard error, if that is a terminal. Dropping it clears it.
pub fn progress_bar(steps: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{elapsed:>3} {bar:30} {msg}")?;
    let bar = ProgressBar::new(steps)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(REDRAW_PERIOD);
    }
    Ok(bar)
}

/// The error and the cosine of each of some values.
pub fn deviation_table(heading: &str, values: &[(String, Deviation)]) -> Table<3> {
    let mut table = Table::new([heading, ">error", ">cosine"]);
    for (name, own) in values {
        table.row([
            printable(name),
            format!("{:.6}", own.error()),
            format!("{:.6}", own.cosine()),
        ]);
    }
    table
}

/// Writes a line to standard error. If that is closed, there is nowhere left to say so.
pub fn note(line: &str) {
    drop(writeln!(io::stderr(), "{line}"));
}

pub fn warn(warning: &str) {
    note(&format!("warning: {warning}"));
}

/// Says that a flag has no effect and why, if it was given.
pub fn warn_if_given(flag: &str, is_given: bool, reason: &str) {
    if is_given {
        warn(&format!("{flag} has no effect {reason}"));
    }
}

/// A name from a file, made safe for a terminal.
pub fn printable(name: &str) -> String {
    tenfold::node::printable(name).into_owned()
}

/// Writes a document on one line.
pub fn write_json(out: &mut dyn Write, document: &Value) -> Result {
    let mut text = String::new();
    for character in document.to_string().chars() {
        // JSON allows some characters that a terminal would obey. They can only stand inside strings.
        if is_unprintable(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                text.push_str(&format!("\\u{unit:04x}"));
            }
        } else {
            text.push(character);
        }
    }
    Ok(writeln!(out, "{text}")?)
}

/// Says how closely two models agree, after a verdict such as `verified`.
pub fn write_agreement(out: &mut dyn Write, verdict: &str, agreement: &Agreement) -> Result {
    let samples = counted(agreement.samples.len(), "sample");
    let largest = match agreement.largest_difference {
        0.0 => "0".into(),
        largest => format!("{largest:.1e}"),
    };
    writeln!(
        out,
        "{verdict} on {samples}; the largest difference is {largest}"
    )?;
    for sample in agreement.samples.iter().filter(|sample| !sample.is_empty()) {
        let sizes: Vec<_> = sample
            .iter()
            .map(|(name, size)| format!("{name}={size}"))
            .collect();
        writeln!(out, "  at {}", sizes.join(", "))?;
    }
    for (output, share) in &agreement.within_noise {
        writeln!(
            out,
            "  output {output:?} is off by {share:.1e} of its size, which the source's own noise allows"
        )?;
    }
    if !agreement.unvaried.is_empty() {
        writeln!(
            out,
            "  no second size was found for {}",
            agreement.unvaried.join(", ")
        )?;
    }
    Ok(())
}
