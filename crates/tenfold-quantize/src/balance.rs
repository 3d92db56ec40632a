//! Evens out the channels of layers' inputs, and moves the difference into the weights. The float answers stay the same.
//!
//! One scale serves all channels of an input, so a few large ones would leave the others only a few steps.

use tenfold::Tensor;
use tenfold::ir::expr::Place;
use tenfold::ir::{Graph, Layout, Module, Op, UnaryOp};

use crate::Result;
use crate::calibration::Bench;
use crate::layers::{self, Kind, Layer, set_input, sole_reader};
use crate::preparation::main_graph;
use crate::scheme::Scheme;

/// No channel is scaled by more than this beside the typical one, since a quiet one may be loud on other inputs.
const MAX_FACTOR: f32 = 16.0;

/// How the channels of a unit's input are scaled.
#[derive(Clone, Copy)]
enum Way {
    /// In the weights of this layer, which gives the input.
    Upstream(usize),
    /// By two elementwise nodes, which also take each channel's mean away.
    OwnNodes,
}

/// Sums for each channel.
#[derive(Default)]
struct Channels {
    count: f64,
    /// Of the first four powers.
    sums: Vec<[f64; 4]>,
    peaks: Vec<f32>,
}

/// The factors for one layer's weights.
#[derive(Clone, Default)]
struct Change {
    /// What each channel of its input was divided by, after this mean was taken away.
    inputs: Vec<f32>,
    means: Vec<f32>,
    /// What each channel of its output is to be divided by.
    outputs: Vec<f32>,
}

pub fn balance(module: &mut Module, scheme: Scheme, bench: Bench<'_>) -> Result<()> {
    let graph = main_graph(module).clone();
    let layers = layers::find(&graph);
    let with_way = |unit: Vec<usize>| {
        Some((
            way(&graph, &layers, unit[0], scheme)?,
            unit,
            Channels::default(),
        ))
    };
    let mut units = Vec::from_iter(layers::units(&layers).into_iter().filter_map(with_way));
    let inputs = units
        .iter()
        .map(|(_, unit, _)| layers[unit[0]].input)
        .collect();
    bench.observe("measuring channels", module, inputs, |values| {
        for (_, unit, channels) in &mut units {
            let layer = &layers[unit[0]];
            channels.add(&values[&layer.input], is_channels_first(&graph, layer))?;
        }
        Ok(())
    })?;

    let target = main_graph(module);
    let mut changes = vec![Change::default(); layers.len()];
    for (way, unit, channels) in units {
        let members = Vec::from_iter(unit.iter().map(|&index| &layers[index]));
        let Some((factors, means)) = channels.factors(&graph, &members, way)? else {
            continue;
        };
        match way {
            Way::Upstream(producer) => {
                changes[producer].outputs = factors.clone();
                target.set_name(members[0].input, "");
            }
            Way::OwnNodes => add_nodes(target, &members, &factors, &means),
        }
        for index in unit {
            changes[index].inputs = factors.clone();
            changes[index].means = means.clone();
        }
    }
    for (layer, change) in layers.iter().zip(changes) {
        change.apply(target, layer)?;
    }
    target.remove_unread_nodes();
    Ok(())
}

fn is_channels_first(graph: &Graph, layer: &Layer) -> bool {
    matches!(graph.node(layer.node).op(), Op::Conv { window, .. } if window.layout == Layout::ChannelsFirst)
}

fn way(graph: &Graph, layers: &[Layer], index: usize, scheme: Scheme) -> Option<Way> {
    let layer = &layers[index];
    let has_tokens = graph.ty(layer.input).rank() != Some(2);
    if layer.kind == Kind::Dense
        && !scheme.is_integer_only
        && (scheme.is_dynamic(layer) || has_tokens)
    {
        return Some(Way::OwnNodes);
    }
    // A positive factor passes through a `relu`.
    let mut source = sole_reader(graph, layer.input).map(|_| layer.input)?;
    let producer = graph.node(graph.producer(source)?);
    if *producer.op() == Op::unary(UnaryOp::Relu) {
        source = producer
            .input(0)
            .filter(|&own| sole_reader(graph, own).is_some())?;
    }
    let suits = |other: &Layer| {
        let is_alike = other.kind == layer.kind
            && is_channels_first(graph, other) == is_channels_first(graph, layer);
        other.output == source && is_alike && matches!(layer.kind, Kind::Conv | Kind::Dense)
    };
    layers[..index].iter().rposition(suits).map(Way::Upstream)
}

/// For a row and a column of a layer's matrix, the channel of the input that they meet.
fn channel_of(graph: &Graph, layer: &Layer) -> impl Fn(usize, usize) -> usize + use<> {
    let (groups, channels) = match graph.node(layer.node).op() {
        Op::Conv { groups, .. } => (*groups, layer.shape[1]),
        _ => (1, layer.depth),
    };
    let [rows, taps] = [layer.rows / groups, layer.depth / channels];
    move |row, column| row / rows * channels + column / taps
}

impl Channels {
    fn add(&mut self, tensor: &Tensor, is_first: bool) -> Result<()> {
        let axis = if is_first {
            1
        } else {
            tensor.rank().saturating_sub(1)
        };
        let Some(&count) = tensor.shape().get(axis).filter(|_| !tensor.is_empty()) else {
            return Ok(());
        };
        let run = tensor.shape()[axis + 1..].iter().product();
        self.sums.resize(count, [0.0; 4]);
        self.peaks.resize(count, 0.0);
        self.count += (tensor.len() / count) as f64;
        for (numbers, channel) in tensor
            .as_slice::<f32>()?
            .chunks(run)
            .zip((0..count).cycle())
        {
            for &number in numbers {
                let mut power = 1.0;
                for sum in &mut self.sums[channel] {
                    power *= f64::from(number);
                    *sum += power;
                }
                self.peaks[channel] = self.peaks[channel].max(number.abs());
            }
        }
        Ok(())
    }

    /// The divisor and the mean of each channel. The rounding noise of input and weights together is least where each
    /// channel is as large in one as in the other.
    fn factors(
        &self,
        graph: &Graph,
        layers: &[&Layer],
        way: Way,
    ) -> Result<Option<(Vec<f32>, Vec<f32>)>> {
        let is_centered =
            matches!(way, Way::OwnNodes) && layers.iter().all(|layer| layer.bias.is_some());
        let mean = |sums: &[f64; 4]| {
            if is_centered {
                sums[0] / self.count
            } else {
                0.0
            }
        };
        let means = Vec::from_iter(self.sums.iter().map(mean));
        // A row's scale follows its peak, so a channel's rare large numbers count for more than its variance says.
        let spread = |(sums, &mean): (&[f64; 4], &f64)| {
            let [first, second, third, fourth] = sums.map(|sum| sum / self.count);
            let about_mean = fourth - 4.0 * mean * third + 6.0 * mean.powi(2) * second
                - 4.0 * mean.powi(3) * first
                + mean.powi(4);
            about_mean.max(0.0).powf(0.25) as f32
        };
        let sizes = match way {
            Way::Upstream(_) => self.peaks.clone(),
            Way::OwnNodes => self.sums.iter().zip(&means).map(spread).collect(),
        };
        if sizes.is_empty() || self.sums.as_flattened().iter().any(|own| !own.is_finite()) {
            return Ok(None);
        }
        let mut energies = vec![0.0f32; sizes.len()];
        for layer in layers {
            let channel = channel_of(graph, layer);
            for (row, weights) in layer.matrix()?.chunks(layer.depth).enumerate() {
                for (column, weight) in weights.iter().enumerate() {
                    energies[channel(row, column)] += weight * weight;
                }
            }
        }
        let mut factors = Vec::from_iter(
            sizes
                .iter()
                .zip(energies)
                .map(|(size, energy)| (size / energy.sqrt()).sqrt()),
        );
        let mut usual = Vec::from_iter(factors.iter().copied().filter(|own| own.is_normal()));
        usual.sort_by(f32::total_cmp);
        let typical = usual.get(usual.len() / 2).copied().unwrap_or(1.0);
        for factor in &mut factors {
            *factor = if factor.is_normal() {
                (*factor / typical).clamp(1.0 / MAX_FACTOR, MAX_FACTOR)
            } else {
                1.0
            };
        }
        Ok(Some((
            factors,
            means.into_iter().map(|mean| mean as f32).collect(),
        )))
    }
}

fn add_nodes(graph: &mut Graph, layers: &[&Layer], factors: &[f32], means: &[f32]) {
    let balanced = graph.build(Place::Before(layers[0].node), |builder| {
        let mut x = builder.value(layers[0].input);
        if means.iter().any(|&mean| mean != 0.0) {
            x = x - builder.constant(Tensor::vector(means.to_vec()));
        }
        (x * builder.constant(Tensor::vector(
            factors.iter().map(|own| own.recip()).collect(),
        )))
        .id()
    });
    for layer in layers {
        set_input(graph, layer.node, 0, balanced);
    }
}

impl Change {
    /// Models are compared by the names of their values, so one that no longer means the same loses its name.
    fn unname_changed_values(&self, graph: &mut Graph, layer: &Layer) {
        let product = graph.node(layer.node).outputs()[0];
        let is_scaled = !self.outputs.is_empty();
        let is_shifted = product != layer.output && self.means.iter().any(|&mean| mean != 0.0);
        if is_scaled || is_shifted {
            graph.set_name(product, "");
        }
        if is_scaled {
            graph.set_name(layer.output, "");
        }
    }

    fn apply(&self, graph: &mut Graph, layer: &Layer) -> Result<()> {
        if self.inputs.is_empty() && self.outputs.is_empty() {
            return Ok(());
        }
        self.unname_changed_values(graph, layer);
        let channel = channel_of(graph, layer);
        let mut matrix = layer.matrix()?;
        let mut bias = layer.bias_in(graph).unwrap_or(vec![0.0; layer.rows]);
        for (row, (weights, bias)) in matrix.chunks_mut(layer.depth).zip(&mut bias).enumerate() {
            let divisor = self.outputs.get(row).copied().unwrap_or(1.0);
            let mut shift = f64::from(*bias);
            for (column, weight) in weights.iter_mut().enumerate() {
                let channel = channel(row, column);
                shift +=
                    f64::from(*weight) * f64::from(self.means.get(channel).copied().unwrap_or(0.0));
                *weight *= self.inputs.get(channel).copied().unwrap_or(1.0) / divisor;
            }
            *bias = shift as f32 / divisor;
        }
        let weights = graph.add_constant(Tensor::new(&layer.shape, layer.in_own_order(matrix))?);
        set_input(graph, layer.node, 1, weights);
        if let Some((node, place)) = layer.bias {
            let bias = graph.add_constant(Tensor::vector(bias));
            set_input(graph, node, place, bias);
        }
        Ok(())
    }
}
