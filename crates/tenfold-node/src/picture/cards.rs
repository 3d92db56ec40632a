//! Turns nodes into the boxes and edges of a picture.

use std::collections::{HashMap, HashSet};

use tenfold_ir::{Dim, Type};

use super::{Card, Colouring, Frame, Link, Picture};
use crate::text::shortened;
use crate::{Annotation, Category, Node, NodeGraph, NodeId, VarDesc};

/// The most characters of a line, and the most constants and attributes of a box. Its tooltip has the rest.
const MAX_WIDTH: usize = 40;
const MAX_LINES: usize = 8;

// The most characters of other texts.
const MAX_SYMBOL_WIDTH: usize = 14;
const MAX_EXPRESSION_WIDTH: usize = 18;
const MAX_EDGE_LABEL_WIDTH: usize = 48;
const MAX_TOOLTIP_WIDTH: usize = 400;
/// What a line leaves for the name before a constant's value.
const SLOT_WIDTH: usize = 12;

fn descriptor(node: &Node) -> Option<&VarDesc> {
    node.var().ok().flatten()
}

/// Such as `1×3×224×224`. The element type is left out where it is `f32`.
fn shape_label(ty: &Type) -> String {
    let size = |dim: &Dim| match dim.to_string() {
        text if dim.as_symbol().is_some() || dim.as_i64().is_some() => {
            shortened(&text, MAX_SYMBOL_WIDTH)
        }
        text if text.len() <= MAX_EXPRESSION_WIDTH => format!("({text})"),
        _ => "?".into(),
    };
    match (ty.dtype(), ty.shape()) {
        (Some(dtype), Some([])) => dtype.to_string(),
        (Some(dtype), Some(shape)) => {
            let sizes = shape.iter().map(size).collect::<Vec<_>>().join("×");
            if dtype == tenfold_ir::DType::F32 {
                sizes
            } else {
                format!("{dtype} {sizes}")
            }
        }
        _ => ty.to_string(),
    }
}

fn operation_card(graph: &NodeGraph, node: &Node) -> Card {
    let op = node.op().ok().flatten();
    let annotation = node.wrapper::<Annotation>().ok();
    let mut names = vec![node.name().to_owned()];
    names.extend(node.outputs().map(|output| graph[output].name().to_owned()));
    let slots = op.iter().flat_map(|op| &op.inputs);
    let slots: HashMap<_, _> = slots
        .flat_map(|(slot, names)| names.iter().map(move |name| (name, slot)))
        .collect();
    let mut details = Vec::new();
    let inputs = node.inputs().filter_map(|input| descriptor(&graph[input]));
    for constant in inputs.filter(|input| input.value.is_some()) {
        let slot = slots.get(&constant.name).copied().unwrap_or(&constant.name);
        names.push(constant.name.clone());
        details.push(match constant.short_value() {
            Some(value) if SLOT_WIDTH + value.len() < MAX_WIDTH => format!("{slot} = {value}"),
            _ => format!("{slot} ⟨{}⟩", shape_label(&constant.ty)),
        });
    }
    // Exporters spell out the strides, dilations and padding that change nothing.
    let is_usual = |name: &str, value: &str| {
        let usual = match name {
            "strides" | "dilations" => "1",
            "pads" => "0",
            _ => return false,
        };
        value
            .trim_matches(['[', ']'])
            .split(", ")
            .all(|entry| entry == usual)
    };
    let attributes = op
        .iter()
        .flat_map(|op| &op.attributes)
        .filter(|(name, value)| !is_usual(name, value));
    details.extend(attributes.map(|(name, value)| format!("{name} = {value}")));

    let mut notes = Vec::new();
    if let Some(annotation) = annotation {
        if annotation.category == Category::Layer {
            notes.extend(Annotation::describe_flops(&annotation.flops));
        }
        notes.extend(annotation.describe_run());
        notes.extend_from_slice(&annotation.remarks);
    }
    let tooltip = [
        vec![node.name().into(), node.to_string()],
        details.clone(),
        notes.clone(),
    ]
    .concat();
    if details.len() > MAX_LINES {
        let hidden = details.split_off(MAX_LINES - 1).len();
        details.push(format!("and {hidden} more"));
    }
    Card {
        title: shortened(op.map_or(node.name(), |op| &op.operator), MAX_WIDTH),
        lines: details
            .iter()
            .chain(&notes)
            .map(|line| shortened(line, MAX_WIDTH))
            .collect(),
        tooltip: tooltip
            .iter()
            .map(|line| shortened(line, MAX_TOOLTIP_WIDTH))
            .collect::<Vec<_>>()
            .join("\n"),
        names,
        category: Some(annotation.map_or(Category::Arithmetic, |annotation| annotation.category)),
        time: annotation.and_then(|annotation| annotation.time),
        error: annotation.and_then(|annotation| annotation.error),
        ..Card::default()
    }
}

fn port_card(name: &str, variable: &Node, frame: Option<usize>) -> Card {
    let tooltip = descriptor(variable).map_or_else(
        || name.into(),
        |variable| format!("{name}: {}", variable.ty),
    );
    let title = shortened(name, MAX_WIDTH);
    let tooltip = shortened(&tooltip, MAX_TOOLTIP_WIDTH);
    Card {
        title,
        tooltip,
        names: vec![name.into()],
        frame,
        ..Card::default()
    }
}

pub fn picture(graph: &NodeGraph) -> Picture {
    let mut cards = Vec::new();
    let mut places = HashMap::new();
    // Each variable with the card that reads it.
    let mut reads: Vec<(NodeId, usize)> = Vec::new();
    let is_stored = |id| descriptor(&graph[id]).is_some_and(|variable| variable.value.is_some());
    for (id, node) in graph.operations() {
        places.insert(id, cards.len());
        for input in node.inputs().filter(|&input| !is_stored(input)) {
            reads.push((input, cards.len()));
        }
        cards.push(Card {
            frame: graph.body_of(id),
            ..operation_card(graph, node)
        });
    }
    for body in graph.bodies() {
        for &output in &body.outputs {
            reads.push((output, places[&body.owner]));
        }
    }
    for (name, output) in graph.outputs() {
        reads.push((*output, cards.len()));
        cards.push(port_card(name, &graph[*output], None));
    }
    let mut source_of = |variable: NodeId| {
        let node = &graph[variable];
        let source = node.inputs().next().unwrap_or(variable);
        *places.entry(source).or_insert_with(|| {
            cards.push(port_card(node.name(), node, graph.body_of(variable)));
            cards.len() - 1
        })
    };
    for &input in graph.inputs().iter().filter(|&&input| !is_stored(input)) {
        source_of(input);
    }
    let mut seen = HashSet::new();
    reads.retain(|&read| seen.insert(read));
    let link = |(variable, to): (NodeId, usize)| Link {
        from: source_of(variable),
        to,
        label: descriptor(&graph[variable])
            .map(|variable| shortened(&shape_label(&variable.ty), MAX_EDGE_LABEL_WIDTH))
            .unwrap_or_default(),
        name: shortened(graph[variable].name(), MAX_TOOLTIP_WIDTH),
    };
    let links = reads.into_iter().map(link).collect();
    let frame = |body: &crate::Body| Frame {
        title: body.name.clone(),
        parent: graph.body_of(body.owner),
    };
    Picture {
        cards,
        links,
        frames: graph.bodies().iter().map(frame).collect(),
        colouring: Colouring::Kind,
    }
}
