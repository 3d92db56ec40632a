//! `tenfold passes`.

use std::io::Write;

use crate::Result;
use crate::table::Table;

pub fn list(out: &mut dyn Write) -> Result {
    let mut table = Table::new(["<pass", "<from", "<what it does"]);
    for pass in tenfold::opt::passes() {
        table.row([
            pass.name().into(),
            format!("-O{}", pass.level()),
            pass.description().into(),
        ]);
    }
    Ok(write!(out, "{table}")?)
}
