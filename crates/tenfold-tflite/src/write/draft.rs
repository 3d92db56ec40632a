//! A subgraph while it is being written: tensors and operators that can still be merged or dropped.

use std::collections::HashMap;

use tenfold_ir::{
    Attribute, DType, Dim, NodeId, Op, Quantization, RunContext, Tensor, TensorType, Type,
};

use super::{Result, inexpressible};
pub use crate::file::Options;
use crate::file::Sparsity;

pub fn options<const N: usize>(fields: [(&str, i64); N]) -> Options {
    fields
        .into_iter()
        .map(|(name, value)| (name.into(), Attribute::Int(value)))
        .collect()
}

pub fn option(name: &str, value: Attribute) -> Options {
    Options::from([(name.into(), value)])
}

/// Names a tensor of a draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub usize);

#[derive(Clone, Debug)]
pub struct Slot {
    pub name: Option<String>,
    pub ty: Type,
    pub data: Option<Tensor>,
    /// Whether operators change it in place, and it outlives a run.
    pub is_variable: bool,
    /// How `data` stands for the elements, if it is not all of them.
    pub sparsity: Option<Sparsity>,
    pub blocks: Option<Blocks>,
    pub producer: Option<usize>,
    pub is_read: bool,
}

/// The constants that quantize a weight in blocks. No operator has them as inputs.
#[derive(Clone, Debug)]
pub struct Blocks {
    pub scales: Id,
    pub zero_points: Option<Id>,
    pub size: usize,
}

impl Blocks {
    pub fn parameters(&self) -> impl Iterator<Item = Id> {
        [self.scales].into_iter().chain(self.zero_points)
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    /// A builtin operator's name, or a custom one's code.
    pub name: String,
    pub is_custom: bool,
    pub inputs: Vec<Option<Id>>,
    pub outputs: Vec<Id>,
    pub options: Options,
    pub has_effect: bool,
    /// The node that it was written for.
    pub node: Option<NodeId>,
}

impl Step {
    pub fn new(name: &str, inputs: &[Id], options: Options) -> Step {
        let inputs = inputs.iter().copied().map(Some).collect();
        Step {
            name: name.into(),
            is_custom: false,
            inputs,
            outputs: Vec::new(),
            options,
            has_effect: false,
            node: None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Draft {
    pub name: String,
    /// The entry point that runs it, if only one does.
    pub entry: String,
    pub slots: Vec<Slot>,
    pub steps: Vec<Step>,
    pub inputs: Vec<Id>,
    pub outputs: Vec<Id>,
    /// The handle or the tensor of each variable and table that is in use.
    pub state: HashMap<String, Id>,
}

impl Draft {
    pub fn add_slot(&mut self, ty: Type) -> Id {
        self.slots.push(Slot {
            name: None,
            ty,
            data: None,
            is_variable: false,
            sparsity: None,
            blocks: None,
            producer: None,
            is_read: false,
        });
        Id(self.slots.len() - 1)
    }

    pub fn constant(&mut self, tensor: Tensor) -> Id {
        let id = self.add_slot(Type::of_tensor(&tensor));
        self.slots[id.0].data = Some(tensor);
        id
    }

    /// A constant of `i32`. A number beyond that stands for "to the end", so it is clamped.
    pub fn shaped_integers(&mut self, shape: &[usize], integers: &[i64]) -> Result<Id> {
        let narrow = |&integer: &i64| integer.clamp(-i64::from(i32::MAX), i32::MAX.into()) as i32;
        let Ok(tensor) = Tensor::new(shape, integers.iter().map(narrow).collect()) else {
            inexpressible!("{integers:?} does not have the shape {shape:?}");
        };
        Ok(self.constant(tensor))
    }

    pub fn integers(&mut self, integers: &[i64]) -> Result<Id> {
        self.shaped_integers(&[integers.len()], integers)
    }

    pub fn ty(&self, id: Id) -> &Type {
        &self.slots[id.0].ty
    }

    pub fn data(&self, id: Id) -> Option<&Tensor> {
        self.slots[id.0].data.as_ref()
    }

    /// The step that gives a tensor and its first operand, if it is one of these builtin operators.
    pub fn source(&self, id: Id, names: &[&str]) -> Option<(&Step, Id)> {
        let step = &self.steps[self.slots[id.0].producer?];
        (!step.is_custom && names.contains(&step.name.as_str()))
            .then_some((step, (*step.inputs.first()?)?))
    }

    pub fn push(&mut self, mut step: Step, types: impl IntoIterator<Item = Type>) -> Vec<Id> {
        let outputs: Vec<_> = types.into_iter().map(|ty| self.add_slot(ty)).collect();
        for output in outputs.iter() {
            self.slots[output.0].producer = Some(self.steps.len());
        }
        for input in step.inputs.iter().flatten() {
            self.slots[input.0].is_read = true;
        }
        step.outputs = outputs.clone();
        self.steps.push(step);
        outputs
    }

    pub fn emit(&mut self, name: &str, inputs: &[Id], options: Options, ty: Type) -> Id {
        self.push(Step::new(name, inputs, options), [ty])[0]
    }

    pub fn shape_of(&mut self, id: Id) -> Id {
        let ty = self
            .ty(id)
            .rank()
            .map_or(Type::unranked(DType::I32), |rank| {
                Type::tensor(DType::I32, [rank])
            });
        self.emit("SHAPE", &[id], options([("out_type", INT32)]), ty)
    }

    /// A tensor with another element type, without a `CAST` where its source can give that type.
    pub fn cast(&mut self, id: Id, to: DType) -> Result<Id> {
        let from = self.ty(id).dtype();
        if from == Some(to) {
            return Ok(id);
        }
        if (from, to) == (Some(DType::I64), DType::I32) {
            if let Some(tensor) = self.data(id) {
                return Ok(self.constant(evaluate(&Op::Cast { to }, tensor)?));
            }
            if let Some((_, narrow)) = self
                .source(id, &["CAST"])
                .filter(|&(_, x)| self.ty(x).dtype() == Some(to))
            {
                return Ok(narrow);
            }
            if let Some((step, _)) = self.source(id, &["SHAPE", "ARG_MAX", "ARG_MIN"]) {
                let mut step = step.clone();
                step.options
                    .extend(options([("out_type", INT32), ("output_type", INT32)]));
                return Ok(self.push(step, [retyped(self.ty(id), to)])[0]);
            }
        }
        Ok(self.converted(id, to))
    }

    /// The same with an operator in every case.
    pub fn converted(&mut self, id: Id, to: DType) -> Id {
        // Engines unpack half-precision weights once only if they are behind this operator.
        let is_weight =
            (self.ty(id).dtype(), to) == (Some(DType::F16), DType::F32) && self.is_weight(id);
        self.emit(
            if is_weight { "DEQUANTIZE" } else { "CAST" },
            &[id],
            Options::new(),
            retyped(self.ty(id), to),
        )
    }

    /// Whether a tensor is a constant, perhaps stored in another form.
    pub fn is_weight(&self, id: Id) -> bool {
        let stored = |&id: &Id| {
            Some(
                self.source(id, &["DEQUANTIZE", "DENSIFY", "TRANSPOSE", "RESHAPE"])?
                    .1,
            )
        };
        std::iter::successors(Some(id), stored)
            .take(4)
            .any(|id| self.data(id).is_some())
    }

    /// The operand and the permutation of the `TRANSPOSE` that gives a tensor.
    pub fn transposition(&self, id: Id) -> Option<(Id, Vec<usize>)> {
        let (step, x) = self
            .source(id, &["TRANSPOSE"])
            .filter(|&(_, x)| quantization_free(self.ty(x)))?;
        let perm = self.data((*step.inputs.get(1)?)?)?.to_i64s().ok()?;
        Some((
            x,
            perm.into_iter()
                .map(|axis| usize::try_from(axis).ok())
                .collect::<Option<_>>()?,
        ))
    }

    /// A tensor with its axes permuted, at no cost if it is a constant or was permuted the other way.
    pub fn permuted(&mut self, id: Id, perm: &[usize]) -> Result<Id> {
        let mut id = id;
        let mut perm = perm.to_vec();
        if let Some((x, first)) = self
            .transposition(id)
            .filter(|(_, first)| first.len() == perm.len())
        {
            id = x;
            perm = perm.iter().map(|&axis| first[axis]).collect();
        }
        if perm.is_sorted() {
            return Ok(id);
        }
        let Some(dtype) = self.ty(id).dtype() else {
            inexpressible!("its operand's element type must be known")
        };
        let dims = self
            .ty(id)
            .shape()
            .filter(|shape| shape.len() == perm.len());
        let shape: Option<Vec<Dim>> =
            dims.map(|dims| perm.iter().map(|&axis| dims[axis].clone()).collect());
        let moved = || {
            perm.iter()
                .filter(|&&axis| dims.is_none_or(|dims| dims[axis].as_i64() != Some(1)))
        };
        if let Some((_, x)) = self
            .source(id, &["RESHAPE"])
            .filter(|_| dims.is_some() && moved().is_sorted())
            && self.ty(x).shape() == shape.as_deref()
        {
            return Ok(x);
        }
        let ty = TensorType::new(dtype, shape).into();
        if let Some(tensor) = self.data(id) {
            let permuted = self.constant(evaluate(&Op::Transpose { perm: Some(perm) }, tensor)?);
            self.slots[permuted.0].name = self.slots[id.0].name.clone();
            return Ok(permuted);
        }
        if let Some((_, stored)) = self
            .source(id, &["DEQUANTIZE"])
            .filter(|&(_, x)| self.data(x).is_some())
        {
            let parameters = self
                .ty(stored)
                .as_tensor()
                .and_then(|ty| ty.quantization.as_deref().cloned());
            let moved = self.permuted(stored, &perm)?;
            if let (Some(mut own), Some(codes)) = (parameters, self.ty(moved).dtype()) {
                own.axis = perm
                    .iter()
                    .position(|&axis| axis == own.axis && own.scales.len() > 1)
                    .unwrap_or(0);
                self.slots[moved.0].ty = quantized(self.ty(moved), codes, own);
            }
            return Ok(self.emit("DEQUANTIZE", &[moved], Options::new(), ty));
        }
        let perm = self.integers(&perm.iter().map(|&axis| axis as i64).collect::<Vec<_>>())?;
        Ok(self.emit("TRANSPOSE", &[id, perm], Options::new(), ty))
    }

    /// Drops the steps that no output and no effect needs.
    pub fn prune(&mut self) {
        let mut is_read = vec![false; self.slots.len()];
        for output in &self.outputs {
            is_read[output.0] = true;
        }
        self.steps.reverse();
        self.steps.retain(|step| {
            let is_needed = step.has_effect || step.outputs.iter().any(|output| is_read[output.0]);
            for input in step.inputs.iter().flatten() {
                is_read[input.0] |= is_needed;
            }
            is_needed
        });
        self.steps.reverse();
        for slot in &mut self.slots {
            slot.producer = None;
        }
    }
}

/// The schema's codes for the two index types.
pub const INT32: i64 = 2;
pub const INT64: i64 = 4;

pub fn quantization_free(ty: &Type) -> bool {
    ty.as_tensor()
        .is_none_or(|tensor| tensor.quantization.is_none())
}

pub fn retyped(ty: &Type, dtype: DType) -> Type {
    TensorType::new(dtype, ty.shape().map(<[Dim]>::to_vec)).into()
}

/// The same shape, of integers that stand for real numbers.
pub fn quantized(ty: &Type, dtype: DType, parameters: Quantization) -> Type {
    let mut own = TensorType::new(dtype, ty.shape().map(<[Dim]>::to_vec));
    own.quantization = Some(parameters.into());
    own.into()
}

/// Applies an operator to a constant.
pub fn evaluate(op: &Op, tensor: &Tensor) -> Result<Tensor> {
    let results = tenfold_ops::evaluate(
        op,
        &[Some(tensor.clone().into())],
        1,
        &RunContext::default(),
    );
    match results
        .as_ref()
        .map(|results| results.first().and_then(|result| result.as_tensor()))
    {
        Ok(Some(result)) => Ok(result.clone()),
        Ok(None) => inexpressible!("{} gave no tensor", op.name()),
        Err(error) => inexpressible!("{error}"),
    }
}
