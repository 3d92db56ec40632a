//! Grows a graph in the text form from random motifs.

use tenfold_ir::{DType, Dim, Graph};

use crate::motifs::Motif;
use crate::random::Random;

/// A float value that a motif can start from.
#[derive(Clone)]
struct Value {
    name: String,
    shape: Vec<Dim>,
}

pub fn graph(random: &mut Random) -> String {
    let shapes = [
        "n, 4",
        "n, m, 4",
        "n, 2, m",
        "n, 2, m, 4",
        "n, 4, 3, m",
        "1, n, 1, 4",
        "2, 3, 4",
        "n, m",
    ];
    let opset = random.pick(&[11, 13, 17, 18, 21, 23]);
    let shape = random.pick(&shapes);
    let mut text = format!("opset \"\" {opset}\nx: f32[{shape}]\n");
    let mut values = floats(&format!("x: f32[{shape}]")).unwrap();
    for step in 0..2 + random.below(7) {
        let back = if random.one_in(4) {
            random.below(values.len())
        } else {
            0
        };
        let x = values[values.len() - 1 - back].clone();
        let z = random.pick(&values);
        let motif = Motif {
            random,
            shape: x.shape,
        }
        .any();
        let motif = motif
            .replace("$x", &x.name)
            .replace("$z", &z.name)
            .replace('$', &format!("s{step}"));
        // The type rules turn down a motif that does not suit its operands.
        if let Some(all) = floats(&format!("{}{motif}", text.split_once('\n').unwrap().1)) {
            text = format!("{text}{motif}\n");
            values = all;
        }
    }
    let mut outputs = vec![values[values.len() - 1].name.clone()];
    outputs.extend((0..random.below(3)).map(|_| random.pick(&values).name));
    format!("{text}return {}", outputs.join(", "))
}

/// The float values of a graph's top level that have a known, modest shape.
fn floats(text: &str) -> Option<Vec<Value>> {
    let graph: Graph = text.parse().ok()?;
    let computed = graph
        .nodes(graph.root())
        .flat_map(|node| graph.node(node).outputs());
    let value = |&id| {
        let shape = graph
            .ty(id)
            .shape()
            .filter(|_| graph.ty(id).dtype() == Some(DType::F32))?;
        let size: usize = shape
            .iter()
            .map(|dim| dim.as_usize().unwrap_or(4))
            .product();
        let name = graph.value(id).name()?.into();
        (shape.len() <= 5 && size <= 1024).then(|| Value {
            name,
            shape: shape.into(),
        })
    };
    Some(
        graph
            .inputs()
            .iter()
            .chain(computed)
            .filter_map(value)
            .collect(),
    )
}
