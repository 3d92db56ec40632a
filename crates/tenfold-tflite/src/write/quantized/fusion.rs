//! Makes an integer operator of each float one between `DEQUANTIZE` and `QUANTIZE`, where LiteRT has its kernel.

use std::collections::HashMap;

use tenfold_ir::{Attribute, DType, Dim, Quantization, Tensor, Type};
use tenfold_tensor::f16;

use crate::write::draft::{Blocks, Draft, Id, Options, Step, quantized};
use crate::write::kernels::lists;

/// These give some of their first operand's elements, and so keep its scale.
const MOVERS: &str = "RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE PAD PADV2 MIRROR_PAD STRIDED_SLICE GATHER SPLIT SPLIT_V \
    MAX_POOL_2D RESIZE_NEAREST_NEIGHBOR DEPTH_TO_SPACE SPACE_TO_DEPTH";
/// LiteRT multiplies by 4-bit weights whose blocks are a multiple of this.
const BLOCK_UNIT: usize = 32;

struct Fusion<'d> {
    draft: &'d mut Draft,
    /// For a float tensor, the integers that it is dequantized from.
    codes: HashMap<Id, Id>,
    /// For a float tensor that is only quantized, how.
    goals: HashMap<Id, Quantization>,
    /// For each tensor, the names of the operators that read it.
    readers: HashMap<Id, Vec<String>>,
    /// For a matrix that is dequantized a block to a row, those rows.
    blocks: HashMap<Id, Id>,
    /// The integers that another tensor already holds.
    twins: HashMap<Id, Id>,
}

/// The draft must be pruned before, and again afterwards.
pub fn fuse(draft: &mut Draft) {
    let steps = std::mem::take(&mut draft.steps);
    let mut fusion = Fusion {
        goals: goals(draft, &steps),
        draft,
        codes: HashMap::new(),
        readers: HashMap::new(),
        blocks: HashMap::new(),
        twins: HashMap::new(),
    };
    for step in &steps {
        for &input in step.inputs.iter().flatten() {
            fusion
                .readers
                .entry(input)
                .or_default()
                .push(step.name.clone());
        }
    }
    for mut step in steps {
        for input in step.inputs.iter_mut().flatten() {
            *input = fusion.twins.get(input).copied().unwrap_or(*input);
        }
        if !is_new(&step) || fusion.replace(&step).is_none() {
            fusion.draft.steps.push(step);
        }
    }
}

/// An operator that the source had is written as it was.
fn is_new(step: &Step) -> bool {
    !step.is_custom && !step.options.contains_key("version")
}

fn parameters(draft: &Draft, id: Id) -> Option<&Quantization> {
    draft.ty(id).as_tensor()?.quantization.as_deref()
}

fn goals(draft: &Draft, steps: &[Step]) -> HashMap<Id, Quantization> {
    let mut goals: HashMap<Id, Option<Quantization>> =
        draft.outputs.iter().map(|&id| (id, None)).collect();
    for step in steps.iter().rev().filter(|step| step.name != "SHAPE") {
        let result = step.outputs.first().filter(|_| is_new(step));
        let goal = result.and_then(|&result| match step.name.as_str() {
            "QUANTIZE" if draft.ty(result).dtype() == Some(DType::I8) => {
                parameters(draft, result).cloned()
            }
            "RESHAPE" | "SQUEEZE" | "EXPAND_DIMS" | "TRANSPOSE" => goals.get(&result).cloned()?,
            _ => None,
        });
        for &input in step.inputs.iter().flatten() {
            let own = goals.entry(input).or_insert(goal.clone());
            own.take_if(|own| Some(&*own) != goal.as_ref());
        }
    }
    goals
        .into_iter()
        .filter_map(|(id, goal)| Some((id, goal?)))
        .collect()
}

impl Fusion<'_> {
    /// Adds what stands for a step, unless it stays.
    fn replace(&mut self, step: &Step) -> Option<()> {
        let x = (*step.inputs.first()?)?;
        let y = *step.outputs.first()?;
        let mut own = step.clone();
        match step.name.as_str() {
            "DEQUANTIZE" => {
                self.codes.extend(parameters(self.draft, x).map(|_| (y, x)));
                let is_inner = !self.draft.outputs.contains(&y) && self.draft.data(x).is_none();
                if is_inner && self.draft.slots[x.0].name.is_none() {
                    self.draft.slots[x.0].name = self.draft.slots[y.0].name.take();
                }
                return None;
            }
            "QUANTIZE" => return self.requantize(own, self.bytes(x)?.0),
            "SHAPE" => own.inputs[0] = Some(self.bytes(x)?.0),
            "FULLY_CONNECTED" if self.blocks.contains_key(&step.inputs[1]?) => {
                own.inputs[1] = Some(self.blockwise(step.inputs[1]?)?);
            }
            _ if lists(MOVERS, step) => return self.moved(own),
            _ => return self.computed(own),
        }
        self.draft.steps.push(own);
        Some(())
    }

    /// The signed bytes with one scale that a float tensor comes from.
    fn bytes(&self, id: Id) -> Option<(Id, Quantization)> {
        let codes = *self.codes.get(&id)?;
        let own = parameters(self.draft, codes).filter(|own| own.scales.len() == 1)?;
        (self.draft.ty(codes).dtype() == Some(DType::I8)).then(|| (codes, own.clone()))
    }

    fn requantize(&mut self, mut step: Step, codes: Id) -> Option<()> {
        let y = step.outputs[0];
        let draft = &mut *self.draft;
        let is_same = draft.ty(y).dtype() == Some(DType::I8)
            && parameters(draft, y) == parameters(draft, codes);
        let is_border = draft.inputs.contains(&codes) || draft.outputs.contains(&codes);
        if !is_same || (draft.outputs.contains(&y) && is_border) {
            step.inputs = vec![Some(codes)];
            draft.steps.push(step);
            return Some(());
        }
        for output in draft.outputs.iter_mut().filter(|output| **output == y) {
            *output = codes;
            draft.slots[codes.0].name = draft.slots[y.0].name.clone();
        }
        self.twins.insert(y, codes);
        Some(())
    }

    fn moved(&mut self, mut step: Step) -> Option<()> {
        let place = usize::from(step.name == "SPLIT");
        let x = step.inputs[place]?;
        let y = step.outputs[0];
        if let Some(&rows) = self.codes.get(&x).filter(|_| step.name == "RESHAPE") {
            self.blocks
                .extend((self.draft.ty(rows).dtype() == Some(DType::I4)).then_some((y, rows)));
        }
        let (codes, own) = self.bytes(x)?;
        step.inputs[place] = Some(codes);
        match step.name.as_str() {
            // The least code serves as minus infinity only for a maximum.
            "PADV2" => {
                let is_lowest = self.draft.data(step.inputs[2]?)?.as_slice::<f32>().ok()?
                    == [f32::NEG_INFINITY];
                let is_pooled =
                    self.readers.get(&y)? == &["MAX_POOL_2D"] && !self.draft.outputs.contains(&y);
                (is_lowest && is_pooled).then_some(())?;
                step.inputs[2] = Some(self.constant(Tensor::scalar(i8::MIN), own.clone()));
            }
            "RESIZE_NEAREST_NEIGHBOR" => {
                self.repeats_pixels(x, y).filter(|&does| does).map(drop)?
            }
            _ => {
                let activation = step.options.get("fused_activation_function");
                matches!(activation, None | Some(Attribute::Int(0 | 1))).then_some(())?;
            }
        }
        self.push(step, &own);
        Some(())
    }

    /// Bytes are resized in fixed point, which picks the same pixels at least for whole factors and small sizes.
    fn repeats_pixels(&self, x: Id, y: Id) -> Option<bool> {
        let size = |id, axis: usize| self.draft.ty(id).shape()?.get(axis).and_then(Dim::as_i64);
        let repeats = |axis| {
            let factor = size(y, axis)?.checked_div(size(x, axis)?)?;
            Some(factor * size(x, axis)? == size(y, axis)? && factor * size(y, axis)? < 1 << 16)
        };
        Some(repeats(1)? && repeats(2)?)
    }

    fn computed(&mut self, mut step: Step) -> Option<()> {
        let goal = self.goals.get(&step.outputs[0])?.clone();
        let is_goal = |scale: f32, zero_point: i64| {
            goal.scales == [scale] && goal.zero_points == [zero_point]
        };
        let (data, suits) = match step.name.as_str() {
            "CONV_2D" | "FULLY_CONNECTED" => return self.layer(step, [0, 1, 2], 0, &goal),
            "DEPTHWISE_CONV_2D" => return self.layer(step, [0, 1, 2], 3, &goal),
            "TRANSPOSE_CONV" => return self.layer(step, [2, 1, 3], 0, &goal),
            "ADD" | "SUB" | "MUL" | "BATCH_MATMUL" => (2, true),
            "CONCATENATION" => (step.inputs.len(), true),
            // LiteRT's mean of bytes rounds to one side, which a wide layer behind it adds up. So floats serve where there are any.
            "MEAN" => (
                1,
                self.draft
                    .inputs
                    .iter()
                    .all(|&id| self.draft.ty(id).dtype() != Some(DType::F32)),
            ),
            "RELU" | "RELU6" | "LEAKY_RELU" | "HARD_SWISH" | "GELU" => (1, true),
            "AVERAGE_POOL_2D" | "MAX_POOL_2D" => (1, self.bytes(step.inputs[0]?)?.1 == goal),
            "LOGISTIC" | "SOFTMAX" => (1, is_goal(1.0 / 256.0, -128)),
            "TANH" => (1, is_goal(1.0 / 128.0, 0)),
            _ => return None,
        };
        let operands = step.inputs[..data]
            .iter()
            .map(|&id| self.bytes(id?).filter(|_| suits));
        let operands: Vec<_> = operands.collect::<Option<_>>()?;
        for (place, (mut codes, own)) in operands.into_iter().enumerate() {
            if step.name == "CONCATENATION" && own != goal {
                let ty = quantized(self.draft.ty(codes), DType::I8, goal.clone());
                codes = self.draft.emit("QUANTIZE", &[codes], Options::new(), ty);
            }
            step.inputs[place] = Some(codes);
        }
        self.push(step, &goal);
        Some(())
    }

    /// `axis` is that of the weights' output channels.
    fn layer(
        &mut self,
        mut step: Step,
        [x, weights, bias]: [usize; 3],
        axis: usize,
        goal: &Quantization,
    ) -> Option<()> {
        let (codes, input) = self.bytes(step.inputs[x]?)?;
        let stored = *self.codes.get(&step.inputs[weights]?)?;
        let own = parameters(self.draft, stored)?.clone();
        let is_symmetric = own.zero_points.iter().all(|&zero_point| zero_point == 0);
        let is_by_channel = own.scales.len() == 1 || own.axis == axis;
        (self.draft.data(stored)?.dtype() == DType::I8 && is_symmetric && is_by_channel)
            .then_some(())?;
        if let Some(floats) = step.inputs.get(bias).copied().flatten() {
            let scales = Vec::from_iter(own.scales.iter().map(|scale| scale * input.scales[0]));
            let sums = integer_bias(self.draft.data(floats)?.as_slice().ok()?, &scales)?;
            let zero_points = vec![0; scales.len()];
            step.inputs[bias] = Some(self.constant(
                sums,
                Quantization {
                    scales,
                    zero_points,
                    axis: 0,
                },
            ));
        }
        step.inputs[x] = Some(codes);
        step.inputs[weights] = Some(stored);
        self.push(step, goal);
        Some(())
    }

    /// The format keeps the scales of blocks in 16 bits, and LiteRT takes no zero points for them.
    fn blockwise(&mut self, matrix: Id) -> Option<Id> {
        let rows = self.blocks[&matrix];
        let own = parameters(self.draft, rows)?;
        let shape = self.draft.ty(matrix).as_tensor()?.static_shape()?;
        let size = *self.draft.data(rows)?.shape().get(1)?;
        let exact = |&scale: &f32| Some(f16::from_f32(scale)).filter(|half| half.to_f32() == scale);
        let scales: Vec<f16> = own.scales.iter().map(exact).collect::<Option<_>>()?;
        let is_symmetric = own.zero_points.iter().all(|&zero_point| zero_point == 0);
        (own.axis == 0 && is_symmetric && size > 0 && size % BLOCK_UNIT == 0).then_some(())?;
        let scales = Tensor::new(&[shape[0], shape[1] / size], scales).ok()?;
        let codes = self.draft.data(rows)?.reshape(&shape).ok()?;
        let [codes, scales] = [codes, scales].map(|tensor| self.draft.constant(tensor));
        self.draft.slots[codes.0].blocks = Some(Blocks {
            scales,
            zero_points: None,
            size,
        });
        Some(codes)
    }

    fn constant(&mut self, tensor: Tensor, parameters: Quantization) -> Id {
        let ty = quantized(&Type::of_tensor(&tensor), tensor.dtype(), parameters);
        let id = self.draft.constant(tensor);
        self.draft.slots[id.0].ty = ty;
        id
    }

    /// Adds a step that gives bytes, and one for each of its float results, which goes if nothing comes to read it.
    fn push(&mut self, step: Step, parameters: &Quantization) {
        let floats = step.outputs.clone();
        let types = floats
            .iter()
            .map(|&id| quantized(self.draft.ty(id), DType::I8, parameters.clone()));
        let types = Vec::from_iter(types);
        for (codes, float) in self.draft.push(step, types).into_iter().zip(floats) {
            if !self.draft.outputs.contains(&float) {
                self.draft.slots[codes.0].name = self.draft.slots[float.0].name.take();
            }
            self.codes.insert(float, codes);
            self.draft.steps.push(Step {
                outputs: vec![float],
                ..Step::new("DEQUANTIZE", &[codes], Options::new())
            });
        }
    }
}

/// `None` if it does not fit beside the sums that it is added to.
fn integer_bias(bias: &[f32], scales: &[f32]) -> Option<Tensor> {
    const LARGEST: f64 = (1 << 30) as f64;
    let steps = |(&number, &scale): (&f32, &f32)| {
        let steps = (f64::from(number) / f64::from(scale)).round();
        (steps.abs() <= LARGEST).then_some(steps as i32)
    };
    let sums: Option<Vec<i32>> = bias.iter().zip(scales.iter().cycle()).map(steps).collect();
    Some(Tensor::vector(sums?))
}
