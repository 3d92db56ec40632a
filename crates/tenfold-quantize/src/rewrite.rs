//! Makes the quantized graph for a choice of precisions, in the forms in which engines find their integer kernels.

use std::collections::{BTreeMap, HashMap};

use tenfold::ir::expr::{BuildError, Expr, Place};
use tenfold::ir::{Attribute, Graph, NodeId, Op, Quantization, ReduceOp, ValueId};
use tenfold::{DType, Tensor};

use crate::Result;
use crate::layers::{Kind, Layer, floats, set_input};
use crate::placement::{Placement, Source};
use crate::ranges::{Range, steps_of_peaks};
use crate::scheme::{BLOCK, Precision, Scheme};
use crate::weights::{Rounded, Weights};

/// The float graph, and what calibration found.
#[derive(Clone, Copy)]
pub struct Rewriter<'a> {
    pub graph: &'a Graph,
    pub layers: &'a [Layer],
    pub scheme: Scheme,
    pub ranges: &'a HashMap<ValueId, Range>,
    pub zero_points: &'a HashMap<ValueId, i64>,
}

/// The layers in integers whose ranges are calibrated.
pub fn calibrated<'a>(
    layers: &'a [Layer],
    precisions: &[Precision],
    scheme: Scheme,
) -> Vec<&'a Layer> {
    let all = layers.iter().zip(precisions);
    let chosen =
        all.filter(|(layer, own)| **own == Precision::Integer && !scheme.is_dynamic(layer));
    chosen.map(|(layer, _)| layer).collect()
}

impl Rewriter<'_> {
    /// The graph with this precision for each layer.
    pub fn quantized(self, precisions: &[Precision], weights: &Weights<'_>) -> Result<Graph> {
        let calibrated = calibrated(self.layers, precisions, self.scheme);
        let placement = Placement::of(self.graph, &calibrated, self.scheme.is_integer_only);
        let range = |value: ValueId| match placement.sources[&value] {
            Source::Measured(own) => self.ranges[&own],
            Source::Fixed(range) => range,
        };
        let mut graph = self.graph.clone();
        for &value in &placement.rounded {
            self.round_for_all(&mut graph, value, range(value));
        }
        for &(node, place) in &placement.constants {
            self.store_constant(&mut graph, node, place)?;
        }
        // Layers that read one value share its bytes.
        let mut shared = HashMap::new();
        for (index, (layer, &precision)) in self.layers.iter().zip(precisions).enumerate() {
            if precision == Precision::Float {
                continue;
            }
            let rounded = weights.get(index, precision);
            let is_calibrated = precision == Precision::Integer && !self.scheme.is_dynamic(layer);
            let input_range = is_calibrated.then(|| range(layer.input));
            if let Some(range) = input_range.filter(|_| !placement.rounded.contains(&layer.input)) {
                let on_grid = |graph: &mut Graph| {
                    graph.build(Place::Before(layer.node), |builder| {
                        self.on_grid(builder.value(layer.input), range).id()
                    })
                };
                let [input, _] = *shared
                    .entry((layer.input, false))
                    .or_insert_with(|| [on_grid(&mut graph); 2]);
                set_input(&mut graph, layer.node, 0, input);
            }
            self.store_bias(&mut graph, layer, rounded, input_range);
            match (precision, layer.kind) {
                (Precision::Weights4, _) => {
                    replace(&mut graph, layer, |[x, _]| blockwise(x, layer, rounded))?
                }
                (Precision::Weights16, Kind::Table) => {
                    replace(&mut graph, layer, |[_, indices]| {
                        Ok(indices
                            .constant(rounded.codes.clone())
                            .gather(0, indices)
                            .cast(DType::F32))
                    })?
                }
                (_, Kind::Table) => replace(&mut graph, layer, |[_, indices]| {
                    Ok(self.looked_up(indices, rounded))
                })?,
                (Precision::Integer, _) if !is_calibrated => {
                    let zero_point = self.zero_points.get(&layer.input).copied().unwrap_or(0);
                    replace(&mut graph, layer, |[x, _]| {
                        let ids = shared
                            .entry((x.id(), true))
                            .or_insert_with(|| self.rows_as_bytes(x, zero_point).map(Expr::id));
                        let rows = ids.map(|id| x.builder().value(id));
                        Ok(self.dynamic(rows, zero_point, rounded))
                    })?
                }
                _ => self.store_weights(&mut graph, layer, rounded),
            }
        }
        graph.remove_unread_nodes();
        Ok(graph)
    }

    fn parameters(self, scales: Vec<f32>, zero_point: i64, axis: usize) -> Quantization {
        Quantization {
            zero_points: vec![zero_point + self.scheme.offset(); scales.len()],
            scales,
            axis,
        }
    }

    fn on_grid(self, x: Expr<'_>, range: Range) -> Expr<'_> {
        let own = self.parameters(vec![range.scale], range.zero_point, 0);
        x.quantize(&own, self.scheme.bytes()).dequantize(&own)
    }

    fn round_for_all(self, graph: &mut Graph, value: ValueId, range: Range) {
        let next = match graph.producer(value) {
            Some(producer) => graph.node(producer).next(),
            None => graph.nodes(graph.root()).next(),
        };
        let place = next.map_or(Place::EndOf(graph.root()), Place::Before);
        let rounded = graph.build(place, |builder| {
            self.on_grid(builder.value(value), range).id()
        });
        let quantize = first_operand(graph, rounded).and_then(|codes| graph.producer(codes));
        graph.replace_uses(value, rounded);
        quantize.inspect(|&node| set_input(graph, node, 0, value));
        if graph.producer(value).is_some() {
            move_name(graph, value, rounded);
        }
    }

    fn store_constant(self, graph: &mut Graph, node: NodeId, place: usize) -> Result<()> {
        let Some(tensor) = graph
            .node(node)
            .input(place)
            .and_then(|own| graph.constant(own))
            .cloned()
        else {
            return Ok(());
        };
        let numbers = floats(&tensor)?;
        let [low, high] = [f32::min, f32::max].map(|pick| numbers.iter().copied().fold(0.0, pick));
        let range = Range::between(low, high);
        let own = self.parameters(vec![range.scale], range.zero_point, 0);
        let code = |number: &f32| {
            (((number / range.scale).round() as i64)
                .saturating_add(range.zero_point)
                .clamp(-128, 127)
                + self.scheme.offset()) as u8
        };
        let codes = Tensor::from_bytes(
            self.scheme.bytes(),
            tensor.shape(),
            Vec::from_iter(numbers.iter().map(code)),
        )?;
        let stored = graph.build(Place::Before(node), |builder| {
            builder.constant(codes).dequantize(&own).id()
        });
        set_input(graph, node, place, stored);
        Ok(())
    }

    fn store_weights(self, graph: &mut Graph, layer: &Layer, rounded: &Rounded) {
        let weights = graph.build(Place::Before(layer.node), |builder| {
            let codes = builder.constant(rounded.codes.clone());
            match rounded.codes.dtype() {
                DType::F16 => codes.cast(DType::F32).id(),
                // Behind a `dequantize`, ONNX Runtime would round the product's input too, which the budget has no room for.
                _ if self.scheme.is_dynamic(layer) => {
                    let scales = builder.constant(Tensor::vector(rounded.scales.clone()));
                    ((codes.cast(DType::F32) - self.scheme.offset()) * scales).id()
                }
                _ => codes
                    .dequantize(&self.parameters(rounded.scales.clone(), 0, layer.axis()))
                    .id(),
            }
        });
        set_input(graph, layer.node, layer.weights_place(), weights);
    }

    /// A layer in integers adds its bias to its sums, and so in their steps.
    fn store_bias(self, graph: &mut Graph, layer: &Layer, rounded: &Rounded, input: Option<Range>) {
        let Some(((node, place), mut bias)) = layer.bias.zip(layer.bias_in(self.graph)) else {
            return;
        };
        bias.iter_mut()
            .zip(&rounded.corrections)
            .for_each(|(own, more)| *own += more);
        let scales = input
            .map(|range| Vec::from_iter(rounded.scales.iter().map(|scale| scale * range.scale)));
        let steps = |(number, scale): (&f32, &f32)| {
            Some((number / scale).round())
                .filter(|own| own.abs() < (1 << 30) as f32)
                .map(|own| own as i32)
        };
        let sums = scales.as_ref().and_then(|scales| {
            bias.iter()
                .zip(scales)
                .map(steps)
                .collect::<Option<Vec<_>>>()
        });
        let stored = graph.build(Place::Before(layer.node), |builder| {
            match sums.zip(scales) {
                Some((sums, scales)) => {
                    let own = Quantization {
                        zero_points: vec![0; scales.len()],
                        scales,
                        axis: 0,
                    };
                    builder.constant(Tensor::vector(sums)).dequantize(&own).id()
                }
                None => builder.constant(Tensor::vector(bias)).id(),
            }
        });
        set_input(graph, node, place, stored);
    }

    /// Only the rows that are looked up are widened.
    fn looked_up<'b>(self, indices: Expr<'b>, rounded: &Rounded) -> Expr<'b> {
        let rows = indices
            .constant(rounded.codes.clone())
            .gather(0, indices)
            .cast(DType::F32);
        let scales = indices
            .constant(Tensor::vector(rounded.scales.clone()))
            .gather(0, indices);
        let rows = if self.scheme.offset() == 0 {
            rows
        } else {
            rows - self.scheme.offset()
        };
        rows * scales.unsqueeze([-1])
    }

    /// Each row as bytes of its own scale, and the number that 127 steps make in each.
    fn rows_as_bytes(self, x: Expr<'_>, zero_point: i64) -> [Expr<'_>; 2] {
        let [up, down] = steps_of_peaks(zero_point);
        let high = x.reduce_keepdims(ReduceOp::Max, &[-1]);
        let low = x.reduce_keepdims(ReduceOp::Min, &[-1]);
        let steps = (high * up).max(low * down).max(1e-20);
        let unit = self.parameters(vec![1.0], zero_point, 0);
        [(x / steps).quantize(&unit, self.scheme.bytes()), steps]
    }

    fn dynamic<'b>(
        self,
        [codes, steps]: [Expr<'b>; 2],
        zero_point: i64,
        rounded: &Rounded,
    ) -> Expr<'b> {
        let stored = |zero_point: i64| codes.number((zero_point + self.scheme.offset()) as f64);
        let weights = codes.constant(rounded.codes.clone());
        let sums = codes.apply(Op::MatMulInteger, &[weights, stored(zero_point), stored(0)]);
        sums.cast(DType::F32) * codes.constant(Tensor::vector(rounded.scales.clone())) * steps
    }
}

/// The first operand of the node that gives a value.
fn first_operand(graph: &Graph, value: ValueId) -> Option<ValueId> {
    graph.node(graph.producer(value)?).input(0)
}

fn move_name(graph: &mut Graph, from: ValueId, to: ValueId) {
    let name = graph.value(from).name().unwrap_or_default().to_owned();
    graph.set_name(from, "");
    graph.set_name(to, &name);
}

/// Replaces a layer's node by a formula of its two operands.
fn replace(
    graph: &mut Graph,
    layer: &Layer,
    formula: impl for<'b> FnOnce([Expr<'b>; 2]) -> Result<Expr<'b>>,
) -> Result<()> {
    let old = graph.node(layer.node).outputs()[0];
    let new = graph.decompose(layer.node, |operands| match *operands {
        [Some(a), Some(b)] => formula([a, b]).map(Some),
        _ => Ok(None),
    })?;
    if let Some(new) = new {
        graph.set_type(new, graph.ty(old).clone());
        move_name(graph, old, new);
    }
    Ok(())
}

/// ONNX Runtime's `MatMulNBits`. Other formats are written from its body.
fn blockwise<'b>(x: Expr<'b>, layer: &Layer, rounded: &Rounded) -> Result<Expr<'b>> {
    const MAY_ROUND_INPUT: usize = 4;
    let builder = x.builder();
    let blocks = [layer.rows, layer.depth / BLOCK];
    let packed = rounded
        .codes
        .bitcast(DType::U8, &[blocks[0], blocks[1], BLOCK / 2])?;
    let scales = Tensor::vector(rounded.scales.clone());
    let by_block = scales.reshape(&blocks)?;
    let middles = Tensor::from_codes(DType::U4, &blocks, &vec![8; scales.len()])?;
    let operands = [x, builder.constant(packed), builder.constant(scales)];
    let body = builder.block(|| -> std::result::Result<_, BuildError> {
        let [x, ..] = operands.map(|operand| builder.input(operand.ty()));
        let op = Op::Dequantize {
            to: DType::F32,
            axis: 1,
            block_size: BLOCK,
            allows_rounding: true,
        };
        let weights = builder
            .constant(rounded.codes.clone())
            .apply(op, &[by_block, middles].map(|own| builder.constant(own)));
        Ok(vec![x.matmul(weights.transpose(&[1, 0]))])
    })?;
    let numbers = [
        ("K", layer.depth),
        ("N", layer.rows),
        ("bits", 4),
        ("block_size", BLOCK),
        ("accuracy_level", MAY_ROUND_INPUT),
    ];
    let attributes =
        BTreeMap::from(numbers.map(|(name, number)| (name.into(), Attribute::Int(number as i64))));
    let op = Op::Composite {
        domain: "com.microsoft".into(),
        name: "MatMulNBits".into(),
        attributes,
    };
    Ok(builder.outputs(builder.add(op, &operands.map(Some), &[body], 1))[0])
}

/// Makes the inputs and outputs the bytes that they are rounded to.
pub fn strip_borders(graph: &mut Graph) {
    let typed = |graph: &Graph, node: NodeId, codes: ValueId| {
        let parameter = |place| graph.constant(graph.node(node).input(place)?);
        let scales = parameter(1)?.as_slice::<f32>().ok()?.to_vec();
        let own = Quantization {
            scales,
            zero_points: parameter(2)?.to_i64s().ok()?,
            axis: 0,
        };
        let mut ty = graph.ty(codes).as_tensor()?.clone();
        ty.quantization = Some(own.into());
        Some(ty)
    };
    for input in graph.inputs().to_vec() {
        let quantize = crate::layers::sole_reader(graph, input)
            .filter(|&id| matches!(graph.node(id).op(), Op::Quantize { .. }));
        let Some((node, codes)) = quantize.map(|id| (id, graph.node(id).outputs()[0])) else {
            continue;
        };
        typed(graph, node, codes)
            .into_iter()
            .for_each(|ty| graph.set_type(input, ty.into()));
        graph.replace_uses(codes, input);
    }
    let mut outputs = graph.outputs().to_vec();
    for output in &mut outputs {
        let dequantize = graph
            .producer(*output)
            .filter(|&id| matches!(graph.node(id).op(), Op::Dequantize { .. }));
        if let Some((node, codes)) = dequantize.zip(first_operand(graph, *output)) {
            typed(graph, node, codes)
                .into_iter()
                .for_each(|ty| graph.set_type(codes, ty.into()));
            *output = codes;
        }
    }
    graph.set_outputs(graph.root(), &outputs);
    graph.remove_unread_nodes();
}
