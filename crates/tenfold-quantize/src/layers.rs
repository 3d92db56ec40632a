//! Finds the layers that have weights.

use std::collections::HashMap;

use tenfold::ir::{BinaryOp, Graph, NodeId, Op, Use, ValueId};
use tenfold::tensor::f16;
use tenfold::{DType, Tensor};

use crate::Result;

/// A smaller table is not worth its scales.
const MIN_TABLE_LEN: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Conv,
    ConvTranspose,
    /// A `matmul` by a matrix, perhaps with the `add` of a bias.
    Dense,
    /// A `gather` of rows, such as an embedding.
    Table,
}

/// A node with constant weights. They are seen as a matrix with a row for each output channel.
#[derive(Clone)]
pub struct Layer {
    pub node: NodeId,
    pub name: String,
    pub kind: Kind,
    pub input: ValueId,
    /// With the bias added.
    pub output: ValueId,
    /// The node and the operand that hold its bias.
    pub bias: Option<(NodeId, usize)>,
    pub rows: usize,
    pub depth: usize,
    pub overflows_halves: bool,
    /// Whether it has less than a hundredth of all layers' weights.
    pub is_slight: bool,
    /// The shape that its node takes the weights in.
    pub shape: Vec<usize>,
    stored: Tensor,
    /// Whether the constant has the first two axes of that shape swapped.
    is_transposed: bool,
}

/// The top level's layers, in order.
pub fn find(graph: &Graph) -> Vec<Layer> {
    let nodes = graph.nodes(graph.root());
    let mut layers = Vec::from_iter(nodes.filter_map(|id| Layer::of(graph, id)));
    let total: usize = layers.iter().map(|layer| layer.stored.len()).sum();
    for layer in &mut layers {
        layer.is_slight = layer.stored.len() < total / 100;
    }
    layers
}

/// The indices of the layers that get one precision together: the dense ones that read one value, and each other alone.
pub fn units(layers: &[Layer]) -> Vec<Vec<usize>> {
    let mut units: Vec<Vec<usize>> = Vec::new();
    let mut by_input = HashMap::new();
    for (index, layer) in layers.iter().enumerate() {
        let unit = match layer.kind {
            Kind::Dense => *by_input.entry(layer.input).or_insert(units.len()),
            _ => units.len(),
        };
        units.resize(units.len().max(unit + 1), Vec::new());
        units[unit].push(index);
    }
    units
}

pub fn sole_reader(graph: &Graph, value: ValueId) -> Option<NodeId> {
    match Vec::from_iter(graph.value(value).uses())[..] {
        [Use::Input(reader, _)] if graph.node(reader).block() == graph.root() => Some(reader),
        _ => None,
    }
}

/// The floats behind an operand, and whether it transposes them.
fn constant(graph: &Graph, value: ValueId) -> Option<(Tensor, bool)> {
    if let Some(tensor) = graph.constant(value) {
        return matches!(tensor.dtype(), DType::F32 | DType::F16).then(|| (tensor.clone(), false));
    }
    let node = graph.node(graph.producer(value)?);
    let swaps = match node.op() {
        Op::Cast { to: DType::F32 } => false,
        Op::Transpose { perm } if graph.ty(value).rank() == Some(2) => {
            perm.as_deref() != Some(&[0, 1])
        }
        _ => return None,
    };
    let (tensor, is_transposed) = constant(graph, node.input(0)?)?;
    Some((tensor, is_transposed != swaps))
}

pub fn floats(tensor: &Tensor) -> Result<Vec<f32>> {
    Ok(match tensor.as_slice::<f16>() {
        Ok(halves) => halves.iter().map(|half| half.to_f32()).collect(),
        Err(_) => tensor.as_slice()?.to_vec(),
    })
}

/// Swaps the first two axes of `[first, second, rest]`.
fn swapped<T: Copy>(elements: &[T], first: usize, second: usize) -> Vec<T> {
    let rest = elements.len() / (first * second);
    let mut moved = elements.to_vec();
    for (index, run) in elements.chunks(rest).enumerate() {
        moved[(index % second * first + index / second) * rest..][..rest].copy_from_slice(run);
    }
    moved
}

impl Layer {
    fn of(graph: &Graph, id: NodeId) -> Option<Layer> {
        let node = graph.node(id);
        let kind = match node.op() {
            Op::Conv { .. } => Kind::Conv,
            Op::ConvTranspose { groups: 1, .. } => Kind::ConvTranspose,
            Op::MatMul => Kind::Dense,
            Op::Gather { axis: 0 } => Kind::Table,
            _ => return None,
        };
        let place = usize::from(kind != Kind::Table);
        let [weights, input] = [node.input(place)?, node.input(1 - place)?];
        let (stored, is_transposed) = constant(graph, weights)?;
        let shape = graph.ty(weights).as_tensor()?.static_shape()?.to_vec();
        let suits = match kind {
            Kind::Dense => shape.len() == 2 && graph.ty(input).rank() != Some(1),
            Kind::Table => shape.len() == 2 && stored.len() >= MIN_TABLE_LEN,
            _ => node
                .input(2)
                .is_none_or(|bias| constant(graph, bias).is_some()),
        };
        (suits && !stored.is_empty() && graph.ty(weights).dtype() == Some(DType::F32))
            .then_some(())?;
        let numbers = floats(&stored)
            .ok()
            .filter(|all| all.iter().all(|own| own.is_finite()))?;
        let rows = shape[usize::from(matches!(kind, Kind::Dense | Kind::ConvTranspose))];
        let product = node.outputs()[0];
        let bias = match kind {
            Kind::Dense => added_bias(graph, product, rows),
            _ => node.input(2).map(|_| (id, 2)),
        };
        let name = node.name().or(graph.value(product).name());
        Some(Layer {
            node: id,
            name: name.map_or_else(|| graph.describe(id), String::from),
            kind,
            input,
            output: bias.map_or(product, |(owner, _)| graph.node(owner).outputs()[0]),
            bias,
            rows,
            depth: stored.len() / rows,
            is_slight: false,
            overflows_halves: numbers.iter().any(|own| own.abs() > f16::MAX.to_f32()),
            shape,
            stored,
            is_transposed,
        })
    }

    /// The axis of its weights along which the output channels lie.
    pub fn axis(&self) -> usize {
        usize::from(matches!(self.kind, Kind::Dense | Kind::ConvTranspose))
    }

    pub fn weights_place(&self) -> usize {
        usize::from(self.kind != Kind::Table)
    }

    /// The weights, a row for each output channel.
    pub fn matrix(&self) -> Result<Vec<f32>> {
        let all = floats(&self.stored)?;
        Ok(match (self.axis() == 1) == self.is_transposed {
            true => all,
            false => swapped(&all, self.stored.shape()[0], self.stored.shape()[1]),
        })
    }

    /// The elements of such a matrix, in the order of [`Self::shape`].
    pub fn in_own_order<T: Copy>(&self, matrix: Vec<T>) -> Vec<T> {
        match self.axis() {
            0 => matrix,
            _ => swapped(&matrix, self.shape[1], self.shape[0]),
        }
    }

    pub fn bias_in(&self, graph: &Graph) -> Option<Vec<f32>> {
        let (node, place) = self.bias?;
        floats(&constant(graph, graph.node(node).input(place)?)?.0).ok()
    }
}

fn added_bias(graph: &Graph, product: ValueId, rows: usize) -> Option<(NodeId, usize)> {
    let id = sole_reader(graph, product)?;
    let node = graph.node(id);
    let place = usize::from(node.input(0) == Some(product));
    let (bias, _) = constant(graph, node.input(place)?)?;
    (*node.op() == Op::binary(BinaryOp::Add) && bias.shape() == [rows]).then_some((id, place))
}

/// Gives a node another operand.
pub fn set_input(graph: &mut Graph, node: NodeId, place: usize, value: ValueId) {
    let mut inputs = graph.node(node).inputs().to_vec();
    inputs[place] = Some(value);
    graph.set_inputs(node, &inputs);
}
