//! Branches, loops and scans.

use tenfold_ir::Op;

use super::Result;
use super::attributes::none;
use super::site::Site;

pub fn write(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let names: &[&str] = if *op == Op::If {
        &["then_branch", "else_branch"]
    } else {
        &["body"]
    };
    let mut attributes = none();
    for (name, &body) in names.iter().zip(site.node.bodies()) {
        attributes = attributes.with(name, site.writer.body(body, op)?);
    }
    match op {
        Op::Scan {
            scanned,
            input_axes,
            reverse_inputs,
            output_axes,
            reverse_outputs,
        } => {
            let attributes = attributes
                .with("num_scan_inputs", *scanned)
                .unless("scan_input_axes", &input_axes[..], &[])
                .unless("scan_input_directions", &reverse_inputs[..], &[])
                .unless("scan_output_axes", &output_axes[..], &[])
                .unless("scan_output_directions", &reverse_outputs[..], &[]);
            site.same("Scan", attributes)
        }
        Op::If => site.same("If", attributes),
        _ => {
            // A loop lists its count and condition even when they are absent.
            let mut inputs = site.inputs();
            inputs.resize(inputs.len().max(2), String::new());
            site.writer.push("Loop", "", inputs, Vec::new(), attributes);
            Ok(String::new())
        }
    }
}
