//! Shows where the time of profiled runs went.

mod annotate;
mod breakdown;

use std::collections::BTreeMap;

use tenfold::runtime::Refusal;

pub use self::annotate::annotate;
pub use self::breakdown::Breakdown;
use crate::table::Table;

/// The nodes that each delegate left, counted by the reason and the operator.
pub fn refusal_table(refusals: &[Refusal]) -> Table<4> {
    let mut groups: BTreeMap<_, Vec<&Refusal>> = BTreeMap::new();
    for refusal in refusals {
        let key = (&refusal.delegate, refusal.reason, first_word(&refusal.node));
        groups.entry(key).or_default().push(refusal);
    }
    let mut table = Table::new(["<left by", ">nodes", "<because", "<the first"]);
    for alike in groups.values() {
        let first = alike[0];
        table.row([
            first.delegate.clone(),
            alike.len().to_string(),
            first.reason.into(),
            first.node.clone(),
        ]);
    }
    table
}

/// A node's description starts with its operator, and a kernel's with its name.
fn first_word(description: &str) -> &str {
    description.split(' ').next().unwrap_or_default()
}
