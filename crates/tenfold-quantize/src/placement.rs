//! Which values are rounded to bytes with a calibrated range.
//!
//! Engines run an operator in integers where its operands and its result are so rounded. That is done for each layer in
//! integers, and for the operators on the way from one such layer to the next.

use std::collections::{BTreeSet, HashMap, HashSet};

use tenfold::DType;
use tenfold::ir::{
    BinaryOp, Graph, Interpolation, Node, NodeId, Op, PoolOp, ReduceOp, UnaryOp, ValueId,
};

use crate::layers::{Layer, sole_reader};
use crate::ranges::Range;

/// Where a value's range comes from.
#[derive(Clone, Copy)]
pub enum Source {
    /// The samples' numbers in this value.
    Measured(ValueId),
    /// The only one that LiteRT's kernel gives.
    Fixed(Range),
}

#[derive(Default)]
pub struct Placement {
    /// The values that are rounded for all their readers, in order.
    pub rounded: Vec<ValueId>,
    /// For those, and for the inputs that only a layer reads rounded.
    pub sources: HashMap<ValueId, Source>,
    /// The operands that are constants to be stored as bytes.
    pub constants: Vec<(NodeId, usize)>,
}

/// What an operator between layers does to a range.
enum Passage {
    Keeps,
    Changes,
    Gives(Range),
}

fn passage(op: &Op) -> Option<Passage> {
    Some(match op {
        Op::Concat { .. }
        | Op::Clip
        | Op::LeakyRelu { .. }
        | Op::GlobalPool {
            kind: PoolOp::Average,
            ..
        }
        | Op::Reduce {
            kind: ReduceOp::Mean | ReduceOp::MeanOrZero,
            ..
        }
        | Op::Binary {
            kind: BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul,
        }
        | Op::Unary {
            kind:
                UnaryOp::Relu | UnaryOp::HardSwish | UnaryOp::Silu | UnaryOp::Gelu | UnaryOp::GeluTanh,
        } => Passage::Changes,
        Op::Unary {
            kind: UnaryOp::Sigmoid,
        }
        | Op::Softmax { log: false, .. } => Passage::Gives(Range {
            scale: 1.0 / 256.0,
            zero_point: -128,
        }),
        Op::Unary {
            kind: UnaryOp::Tanh,
        } => Passage::Gives(Range {
            scale: 1.0 / 128.0,
            zero_point: 0,
        }),
        Op::Pool { .. }
        | Op::Resize {
            interpolation: Interpolation::Nearest,
            ..
        } => Passage::Keeps,
        _ if op.moves_elements() => Passage::Keeps,
        _ => return None,
    })
}

fn data(node: &Node) -> impl Iterator<Item = ValueId> + '_ {
    let count = if matches!(node.op(), Op::Concat { .. } | Op::Binary { .. }) {
        usize::MAX
    } else {
        1
    };
    node.inputs().iter().take(count).flatten().copied()
}

/// A value after the `relu` or `clip` that engines join to the operator before it.
fn activated(graph: &Graph, value: ValueId) -> ValueId {
    let activation = sole_reader(graph, value).map(|id| graph.node(id));
    let is_bound = |node: &&Node| {
        matches!(
            node.op(),
            Op::Clip
                | Op::Unary {
                    kind: UnaryOp::Relu
                }
        ) && node.input(0) == Some(value)
    };
    activation
        .filter(is_bound)
        .map_or(value, |node| node.outputs()[0])
}

impl Placement {
    /// `layers` are those in integers with calibrated ranges. With `is_total`, the rest of the graph is too.
    pub fn of(graph: &Graph, layers: &[&Layer], is_total: bool) -> Placement {
        let is_float = |value: &ValueId| graph.ty(*value).dtype() == Some(DType::F32);
        let nodes = Vec::from_iter(graph.nodes(graph.root()));
        let mut wanted: HashSet<_> = layers.iter().map(|layer| layer.input).collect();
        for node in nodes.iter().rev().map(|&id| graph.node(id)) {
            if passage(node.op()).is_some() && node.outputs().iter().any(|own| wanted.contains(own))
            {
                wanted.extend(data(node));
            }
        }

        let mut placement = Placement::default();
        let mut whole = HashMap::new();
        let mut inputs = HashMap::new();
        let mut round = |whole: &mut HashMap<_, _>, value, source| {
            placement.rounded.push(value);
            whole.insert(value, source);
        };
        for &input in graph
            .inputs()
            .iter()
            .filter(|own| is_total && is_float(own))
        {
            round(&mut whole, input, Source::Measured(input));
        }
        let by_node: HashMap<_, _> = layers.iter().map(|layer| (layer.node, layer)).collect();
        for id in nodes {
            let node = graph.node(id);
            if let Some(layer) = by_node.get(&id) {
                inputs.insert(layer.input, Source::Measured(layer.input));
                let result = activated(graph, layer.output);
                round(&mut whole, result, Source::Measured(result));
                continue;
            }
            let is_constant = |value: &ValueId| graph.constant(*value).is_some();
            let computed = Vec::from_iter(data(node).filter(|own| !is_constant(own)));
            let is_wanted = is_total || node.outputs().iter().any(|own| wanted.contains(own));
            let is_fed = !computed.is_empty() && computed.iter().all(|own| whole.contains_key(own));
            let Some(passage) = passage(node.op()).filter(|_| is_wanted && is_fed) else {
                continue;
            };
            let constants = data(node)
                .enumerate()
                .filter(|(_, own)| is_total && is_constant(own));
            placement
                .constants
                .extend(constants.map(|(place, _)| (id, place)));
            for &result in node.outputs().iter().filter(|own| is_float(own)) {
                let (result, source) = match passage {
                    Passage::Keeps => (result, whole[&computed[0]]),
                    Passage::Gives(range) => (result, Source::Fixed(range)),
                    Passage::Changes if matches!(node.op(), Op::Binary { .. }) => (
                        activated(graph, result),
                        Source::Measured(activated(graph, result)),
                    ),
                    Passage::Changes => (result, Source::Measured(result)),
                };
                round(&mut whole, result, source);
            }
        }
        inputs.extend(whole);
        placement.sources = inputs;
        placement
    }

    /// The values whose ranges it needs.
    pub fn measured(&self) -> BTreeSet<ValueId> {
        let measured = |source: &Source| match *source {
            Source::Measured(value) => Some(value),
            Source::Fixed(_) => None,
        };
        self.sources.values().filter_map(measured).collect()
    }
}
