//! Makes one convolution of parallel branches that read one value and are added up, as in RepVGG and MobileOne.
//!
//! It is for running only. The sum's weights have outliers, which would harm a stored model that is quantized later.

use tenfold_ir::{BinaryOp, DType, NodeId, Op, Padding, Tensor, ValueId, Window};

use super::{Builtin, ROUNDING};
use crate::Purpose;
use crate::driver::{Rewriter, apply};
use crate::patterns::weights::{Affine, vector};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Adds a parallel convolution or batch norm to a convolution's weights, for running",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(rw.purpose == Purpose::Run)?;
    let signs = match rw.binary_kind(node)? {
        BinaryOp::Add => [1.0, 1.0],
        BinaryOp::Sub => [1.0, -1.0],
        _ => return None,
    };
    [[0, 1], [1, 0]].into_iter().find_map(|[own, other]| {
        let conv = Conv::giving(rw, rw.input(node, own)?)?;
        let branch = Branch::giving(rw, rw.input(node, other)?, &conv)?;
        let (weights, bias) = branch.added_to(&conv, [signs[own], signs[other]])?;
        let operands = [conv.x, rw.add_constant(weights), rw.add_constant(bias)];
        rw.rewrite(node, rw.op(conv.node).clone(), &operands)
    })
}

/// A convolution in `f32`, whose result and constant weights nothing else reads.
struct Conv {
    node: NodeId,
    x: ValueId,
    window: Window,
    groups: usize,
    weights: Tensor,
    bias: Vec<f64>,
}

/// A window along one axis.
struct Reach {
    taps: usize,
    stride: usize,
    dilation: usize,
    pads: [usize; 2],
}

impl Reach {
    const ONE_ELEMENT: Reach = Reach {
        taps: 1,
        stride: 1,
        dilation: 1,
        pads: [0, 0],
    };

    /// The tap that reads what the other's first one does, if the other reads nothing more and gives as many outputs.
    fn first_tap_of(&self, other: &Reach) -> Option<usize> {
        require(other.stride == self.stride)?;
        require(other.dilation == self.dilation || other.taps == 1)?;
        let spare_taps = |side: usize| {
            let distance = self.pads[side].checked_sub(other.pads[side])?;
            require(distance.checked_rem(self.dilation)? == 0)?;
            Some(distance / self.dilation)
        };
        let before = spare_taps(0)?;
        let spare = before.checked_add(spare_taps(1)?)?;
        (self.taps.checked_sub(spare)? == other.taps).then_some(before)
    }
}

impl Conv {
    fn giving(rw: &Rewriter<'_>, value: ValueId) -> Option<Conv> {
        let node = rw.private_producer(value)?;
        let Op::Conv { window, groups } = rw.op(node) else {
            return None;
        };
        require(window.padding == Padding::Explicit)?;
        let operand = rw.input(node, 1)?;
        rw.sole_reader(operand)?;
        let weights = rw.constant(operand)?;
        require(weights.dtype() == DType::F32 && weights.rank() > 2 && !weights.is_empty())?;
        let outputs = weights.shape()[0];
        let bias = match rw.input(node, 2) {
            Some(bias) => vector(rw, bias, outputs)?,
            None => vec![0.0; outputs],
        };
        Some(Conv {
            node,
            x: rw.input(node, 0)?,
            window: window.clone(),
            groups: *groups,
            weights: weights.clone(),
            bias,
        })
    }

    fn outputs(&self) -> usize {
        self.weights.shape()[0]
    }

    fn inputs_per_group(&self) -> usize {
        self.weights.shape()[1]
    }

    fn kernel(&self) -> &[usize] {
        &self.weights.shape()[2..]
    }

    fn reach(&self, axis: usize) -> Reach {
        let or =
            |list: &[usize], index: usize, default| list.get(index).copied().unwrap_or(default);
        let window = &self.window;
        Reach {
            taps: self.kernel()[axis],
            stride: or(&window.strides, axis, 1),
            dilation: or(&window.dilations, axis, 1),
            pads: [axis, self.kernel().len() + axis].map(|side| or(&window.pads, side, 0)),
        }
    }

    /// Where the taps of a window that lies within this one are among its own.
    fn taps_of(&self, reach: impl Fn(usize) -> Reach) -> Option<Vec<usize>> {
        let mut places = vec![0];
        for axis in 0..self.kernel().len() {
            let (own, other) = (self.reach(axis), reach(axis));
            let first = own.first_tap_of(&other)?;
            let along =
                |outer: usize| (first..first + other.taps).map(move |tap| outer * own.taps + tap);
            places = places.into_iter().flat_map(along).collect();
        }
        Some(places)
    }
}

/// What is added to a convolution's result.
enum Branch {
    /// A convolution, with the places of its taps.
    Conv(Conv, Vec<usize>),
    /// A map of each channel of the input, with the tap that reads the output's own place.
    Affine(Affine, usize),
}

impl Branch {
    fn giving(rw: &Rewriter<'_>, value: ValueId, conv: &Conv) -> Option<Branch> {
        let layout = conv.window.layout;
        if value != conv.x
            && let Some(other) = Conv::giving(rw, value)
        {
            require(other.x == conv.x && other.window.layout == layout)?;
            require(other.groups == conv.groups && other.outputs() == conv.outputs())?;
            require(other.inputs_per_group() == conv.inputs_per_group())?;
            require(other.kernel().len() == conv.kernel().len())?;
            let taps = conv.taps_of(|axis| other.reach(axis))?;
            return Some(Branch::Conv(other, taps));
        }
        let channels = conv.outputs();
        require(conv.groups.checked_mul(conv.inputs_per_group())? == channels)?;
        let map = if value == conv.x {
            // A dense layer adds it at no cost and with less rounding, as it stores its result.
            require(conv.inputs_per_group() == 1)?;
            Affine {
                scale: vec![1.0; channels],
                shift: vec![0.0; channels],
            }
        } else {
            let norm = rw.private_producer(value)?;
            require(rw.input(norm, 0)? == conv.x)?;
            require(matches!(*rw.op(norm), Op::BatchNorm { layout: own, .. } if own == layout))?;
            Affine::of_batch_norm(rw, norm, channels)?
        };
        let centre = conv.taps_of(|_| Reach::ONE_ELEMENT)?[0];
        Some(Branch::Affine(map, centre))
    }

    /// The weights and the bias of the sum, if all are finite. The convolution's sign comes first.
    fn added_to(&self, conv: &Conv, [own_sign, sign]: [f32; 2]) -> Option<(Tensor, Tensor)> {
        let mut weights = Vec::from_iter(floats(&conv.weights).map(|own| own * own_sign));
        let filters = weights.chunks_exact_mut(conv.kernel().iter().product());
        let shift = match self {
            Branch::Conv(other, taps) => {
                let mut added = floats(&other.weights);
                for filter in filters {
                    for &tap in taps {
                        filter[tap] += sign * added.next()?;
                    }
                }
                &other.bias
            }
            Branch::Affine(map, centre) => {
                let inputs = conv.inputs_per_group();
                for (index, filter) in filters.enumerate() {
                    let (output, input) = (index / inputs, index % inputs);
                    if output % inputs == input {
                        filter[*centre] += sign * map.scale[output] as f32;
                    }
                }
                &map.shift
            }
        };
        let sum = |(own, added)| (own * f64::from(own_sign) + added * f64::from(sign)) as f32;
        let bias: Vec<f32> = conv.bias.iter().zip(shift).map(sum).collect();
        require(weights.iter().chain(&bias).all(|own| own.is_finite()))?;
        let weights = Tensor::new(conv.weights.shape(), weights).ok()?;
        Some((weights, Tensor::vector(bias)))
    }
}

fn floats(tensor: &Tensor) -> impl Iterator<Item = f32> {
    let elements = tensor.bytes().as_chunks().0.iter();
    elements.map(|&bytes| f32::from_le_bytes(bytes))
}
