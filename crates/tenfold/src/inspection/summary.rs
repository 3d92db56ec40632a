//! One screen about the whole model.

use std::cmp::Reverse;

use tenfold_node::{Annotation, NodeGraph, with_prefix};

use super::totals::{Totals, flops};
use super::{Inspection, descriptor, type_of};
use crate::text::{counted, milliseconds};

/// The columns of the screen, and those that the longest label takes with its gap.
const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 13;

/// The most lines of one section, and the most entry points, that leave it one screen. The other views have no limit.
const MAX_LINES: usize = 6;
const MAX_ENTRY_POINTS: usize = 3;

pub fn lines(inspection: &Inspection) -> Vec<String> {
    let mut summary = Summary::default();
    summary.file(inspection);
    summary.functions(inspection);
    summary.totals(&Totals::of(inspection));
    summary.section("faults", inspection.faults.iter().map(ToString::to_string));
    summary.lines
}

#[derive(Default)]
struct Summary {
    lines: Vec<String>,
}

impl Summary {
    /// A section without rows is left out.
    fn section(&mut self, mut label: &str, rows: impl IntoIterator<Item = String>) {
        let mut rows = Vec::from_iter(rows);
        if rows.len() > MAX_LINES {
            let hidden = rows.split_off(MAX_LINES - 1).len();
            rows.push(format!("and {hidden} more lines; --json has them all"));
        }
        for row in rows {
            self.lines.push(format!("{label:LABEL_WIDTH$}{row}"));
            label = "";
        }
    }

    fn file(&mut self, inspection: &Inspection) {
        let mut format = vec![inspection.file.format.to_string()];
        for (domain, version) in &inspection.metadata.opsets {
            format.push(format!("{domain} opset {version}").trim_start().into());
        }
        format.push(with_prefix(inspection.file.bytes as f64, "B"));
        self.section("format", wrapped(format));

        let property = |(key, value): &(String, String)| {
            let whole = format!("{key}: {value}");
            whole.chars().take(WIDTH - LABEL_WIDTH).collect()
        };
        self.section(
            "properties",
            inspection.metadata.properties.iter().map(property),
        );
    }

    fn functions(&mut self, inspection: &Inspection) {
        let functions = &inspection.functions;
        let shown = functions
            .iter()
            .filter(|own| own.is_entry || functions.len() == 1);
        for function in shown.take(MAX_ENTRY_POINTS) {
            if inspection.has_several_functions {
                self.section("function", [function.name.clone()]);
            }
            let graph = &function.graph;
            let outputs = graph.outputs().iter();
            let outputs = outputs.map(|(name, id)| format!("{name}: {}", type_of(&graph[*id])));
            self.section("inputs", inputs(graph));
            self.section("outputs", outputs);
            self.section("arithmetic", [arithmetic(graph)]);
        }
        if functions.len() > 1 {
            let names = functions.iter().map(|function| function.name.clone());
            self.section("functions", wrapped(names));
        }
    }

    fn totals(&mut self, totals: &Totals<'_>) {
        let count = with_prefix(totals.parameters as f64, "");
        let bytes = with_prefix(totals.parameter_bytes as f64, "B");
        self.section("parameters", [format!("{count}, in {bytes}")]);

        let nodes: usize = totals.operators.values().sum();
        self.section("nodes", [nodes.to_string()]);

        let mut operators = Vec::from_iter(&totals.operators);
        operators.sort_by_key(|&(_, count)| Reverse(count));
        let operators = operators
            .iter()
            .map(|(name, count)| format!("{count} {name}"));
        self.section("operators", wrapped(operators));

        let delegates = totals.delegates.iter().map(|(name, share)| {
            let nodes = counted(share.nodes, "node");
            format!("{name}: {nodes}, {:.3} ms", milliseconds(share.time))
        });
        self.section("delegates", delegates);

        let mut unsupported = wrapped(totals.unsupported.iter().map(ToString::to_string));
        if unsupported.is_empty() {
            unsupported.push("nothing".into());
        }
        self.section("unsupported", unsupported);
    }
}

/// Those with a default are only counted, since old ONNX files list all their weights so.
fn inputs(graph: &NodeGraph) -> Vec<String> {
    let mut rows = Vec::new();
    let mut with_default = 0;
    for input in graph
        .inputs()
        .iter()
        .filter_map(|&id| descriptor(&graph[id]))
    {
        match input.value {
            Some(_) => with_default += 1,
            None => rows.push(format!("{}: {}", input.name, input.ty)),
        }
    }
    if with_default > 0 {
        rows.push(format!("{} with a default", counted(with_default, "input")));
    }
    rows
}

fn arithmetic(graph: &NodeGraph) -> String {
    match Annotation::describe_flops(&flops(graph)) {
        Some(count) if graph.bodies().is_empty() => count,
        Some(count) => format!("{count}, with each branch and loop body counted once"),
        None if has_dynamic_input(graph) => {
            "depends on the dynamic sizes; fix them with --dim or --shape".into()
        }
        None => "depends on sizes that only a run tells".into(),
    }
}

fn has_dynamic_input(graph: &NodeGraph) -> bool {
    let shapes = graph
        .inputs()
        .iter()
        .filter_map(|&id| type_of(&graph[id]).shape());
    shapes
        .flatten()
        .flat_map(|size| size.symbols())
        .next()
        .is_some()
}

/// The items with commas between, in as few rows as fit the screen.
fn wrapped(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut rows: Vec<String> = Vec::new();
    for item in items {
        if let Some(row) = rows.last_mut() {
            row.push_str(", ");
            if LABEL_WIDTH + row.len() + item.len() < WIDTH {
                row.push_str(&item);
                continue;
            }
        }
        rows.push(item);
    }
    rows
}
