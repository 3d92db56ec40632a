//! `tenfold devices`.

use std::io::Write;

use tenfold::GpuDelegate;

use crate::Result;
use crate::table::Table;
use crate::terminal::printable;

pub fn list(out: &mut dyn Write) -> Result {
    let adapters = tenfold::gpu::adapters();
    if adapters.is_empty() {
        // The error says what to install.
        GpuDelegate::default().adapter()?;
    }
    let mut table = Table::new([
        ">device",
        "<name",
        "<kind",
        "<backend",
        "<f16",
        ">largest tensor",
    ]);
    for (index, adapter) in adapters.into_iter().enumerate() {
        let f16 = if adapter.has_f16 { "yes" } else { "no" };
        let largest = format!("{} MiB", adapter.max_tensor_bytes >> 20);
        table.row([
            index.to_string(),
            printable(&adapter.name),
            adapter.kind.to_string(),
            adapter.backend,
            f16.into(),
            largest,
        ]);
    }
    Ok(write!(out, "{table}")?)
}
