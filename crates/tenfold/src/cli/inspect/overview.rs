//! The default view: one screen about the whole model.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::node::{Annotation, NodeGraph, with_prefix};

use super::Subject;
use super::census::{Census, descriptor, flops, type_of};
use crate::cli::bench::milliseconds;
use crate::cli::counted;

const LABEL_WIDTH: usize = 13;
const WIDTH: usize = 100;

/// The most lines of one section. `--text` and `--json` leave nothing out.
const MAX_LINES: usize = 6;
const MAX_ENTRY_POINTS: usize = 3;

pub fn lines(subject: &Subject<'_>) -> Vec<String> {
    let (census, metadata) = (Census::of(subject), &subject.module.metadata);
    let mut lines = Vec::new();
    let mut section = |label: &str, mut rows: Vec<String>| {
        if rows.len() > MAX_LINES {
            let hidden = rows.split_off(MAX_LINES - 1).len();
            rows.push(format!("and {hidden} more lines; --json has them all"));
        }
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        lines.extend(
            labels
                .zip(rows)
                .map(|(label, row)| format!("{label:LABEL_WIDTH$}{row}")),
        );
    };
    let opset = |(domain, version): (&String, &i64)| {
        format!("{domain} opset {version}").trim_start().to_owned()
    };
    let format = [subject.file.format.to_owned()]
        .into_iter()
        .chain(metadata.opsets.iter().map(opset));
    section(
        "format",
        wrapped(format.chain([with_prefix(subject.file.bytes as f64, "B")])),
    );
    let property = |(key, value): &(String, String)| {
        format!("{key}: {value}")
            .chars()
            .take(WIDTH - LABEL_WIDTH)
            .collect()
    };
    section(
        "properties",
        metadata.properties.iter().map(property).collect(),
    );

    let shown = subject
        .graphs
        .iter()
        .filter(|(function, _)| function.is_entry || subject.graphs.len() == 1);
    for (function, graph) in shown.take(MAX_ENTRY_POINTS) {
        if subject.module.functions.len() > 1 {
            section("function", vec![function.name.clone()]);
        }
        let inputs = graph
            .inputs()
            .iter()
            .filter_map(|&input| descriptor(&graph[input]));
        let (required, optional): (Vec<_>, Vec<_>) =
            inputs.partition(|input| input.value.is_none());
        let mut inputs: Vec<_> = required
            .iter()
            .map(|input| format!("{}: {}", input.name, input.ty))
            .collect();
        inputs.extend(
            (!optional.is_empty())
                .then(|| format!("{} with a default", counted(optional.len(), "input"))),
        );
        section("inputs", inputs);
        section(
            "outputs",
            graph
                .outputs()
                .iter()
                .map(|(name, id)| format!("{name}: {}", type_of(&graph[*id])))
                .collect(),
        );
        section("arithmetic", vec![arithmetic(graph)]);
    }
    if subject.graphs.len() > 1 {
        section(
            "functions",
            wrapped(
                subject
                    .graphs
                    .iter()
                    .map(|(function, _)| function.name.clone()),
            ),
        );
    }
    let (count, bytes) = (
        with_prefix(census.parameters as f64, ""),
        with_prefix(census.parameter_bytes as f64, "B"),
    );
    section("parameters", vec![format!("{count}, in {bytes}")]);
    let mut operators = Vec::from_iter(&census.operators);
    operators.sort_by_key(|&(_, count)| Reverse(count));
    section(
        "nodes",
        vec![census.operators.values().sum::<usize>().to_string()],
    );
    section(
        "operators",
        wrapped(
            operators
                .iter()
                .map(|(name, count)| format!("{count} {name}")),
        ),
    );
    let share = |(name, &(count, time)): (&&str, &(usize, _))| {
        format!(
            "{name}: {}, {:.3} ms",
            counted(count, "node"),
            milliseconds(time)
        )
    };
    section("delegates", census.delegates.iter().map(share).collect());
    let unsupported = wrapped(census.unsupported.iter().map(|&name| name.to_owned()));
    section(
        "unsupported",
        if unsupported.is_empty() {
            vec!["nothing".into()]
        } else {
            unsupported
        },
    );
    section(
        "faults",
        subject.faults.iter().map(ToString::to_string).collect(),
    );
    lines
}

fn arithmetic(graph: &NodeGraph) -> String {
    let Some(count) = Annotation::describe_flops(&flops(graph)) else {
        let sizes = graph
            .inputs()
            .iter()
            .filter_map(|&input| type_of(&graph[input]).shape())
            .flatten();
        return match BTreeSet::from_iter(sizes.flat_map(|size| size.symbols())).len() {
            0 => "depends on sizes that only a run tells".into(),
            _ => "depends on the dynamic sizes; fix them with --dim or --shape".into(),
        };
    };
    if graph.bodies().is_empty() {
        count
    } else {
        format!("{count}, with each branch and loop body counted once")
    }
}

/// The items with commas between, in as few rows as fit the screen.
fn wrapped(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut rows: Vec<String> = Vec::new();
    for item in items {
        rows.last_mut()
            .into_iter()
            .for_each(|row| row.push_str(", "));
        match rows.last_mut() {
            Some(row) if LABEL_WIDTH + row.len() + item.len() < WIDTH => row.push_str(&item),
            _ => rows.push(item),
        }
    }
    rows
}
