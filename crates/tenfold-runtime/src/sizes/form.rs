//! A node as the tape holds it: its operator and what is known of its operands, whichever values those are.

use smallvec::SmallVec;
use tenfold_ir::infer::{self, Operand};
use tenfold_ir::{Op, RunContext, TensorType, Type};
use tenfold_ops::EvalError;
use tenfold_tensor::{DType, Datum, Shape, Tensor, element_count};

use super::{Numbers, Sizes};
use crate::{StaticNode, StaticValue, Trace};

/// Works out numbers from a node whose sizes are all known.
pub type Rule = fn(&ConcreteNode<'_>) -> Result<Shape, EvalError>;

/// A node in one run.
#[non_exhaustive]
pub struct ConcreteNode<'a> {
    /// What it computes.
    pub op: &'a Op,
    /// Its operands.
    pub operands: SmallVec<[Option<ConcreteOperand<'a>>; 4]>,
    /// The number of its results.
    pub outputs: usize,
    /// The run's limits.
    pub cx: &'a RunContext,
}

/// An operand in one run.
#[non_exhaustive]
pub struct ConcreteOperand<'a> {
    /// The type of its elements.
    pub dtype: DType,
    /// Its dimensions.
    pub shape: Shape,
    /// Its elements, if they are known before the run. Those of a weight may be left out.
    pub tensor: Option<&'a Tensor>,
}

impl<'a> ConcreteNode<'a> {
    /// The node in the run that is being planned.
    pub(crate) fn traced(
        node: &'a StaticNode,
        outputs: usize,
        trace: &'a Trace,
        cx: &'a RunContext,
    ) -> Self {
        let operand = |value: &'a StaticValue| ConcreteOperand {
            dtype: value.dtype,
            shape: value.shape.clone(),
            tensor: value.traced_tensor(),
        };
        let operands = node
            .inputs
            .iter()
            .map(|input| input.map(|id| operand(&trace[id])));
        ConcreteNode {
            op: &node.op,
            operands: operands.collect(),
            outputs,
            cx,
        }
    }

    /// An operand's shape, which is empty if the operand is absent.
    pub fn shape(&self, index: usize) -> &[usize] {
        let operand = self.operands.get(index).and_then(Option::as_ref);
        operand.map_or(&[], |operand| &operand.shape)
    }

    /// An operand's elements, if it is present and they are known.
    pub fn tensor(&self, index: usize) -> Option<&'a Tensor> {
        self.operands.get(index)?.as_ref()?.tensor
    }

    /// The same, as integers.
    pub fn integers(&self, index: usize) -> Result<Option<Vec<i64>>, EvalError> {
        Ok(self.tensor(index).map(Tensor::to_i64s).transpose()?)
    }

    /// The shape of its first result.
    pub fn output_shape(&self) -> Result<Shape, EvalError> {
        let types = self.output_types()?;
        let tensor = types.first().and_then(Type::as_tensor);
        tensor
            .and_then(TensorType::static_shape)
            .ok_or_else(unknown_sizes)
    }

    pub(crate) fn output_types(&self) -> Result<Vec<Type>, EvalError> {
        let type_of = |operand: &ConcreteOperand<'_>| match operand.tensor {
            Some(tensor) => Type::of_tensor(tensor),
            None => Type::tensor(operand.dtype, operand.shape.iter().copied()),
        };
        let types: SmallVec<[Option<Type>; 4]> = self
            .operands
            .iter()
            .map(|operand| operand.as_ref().map(type_of))
            .collect();
        let operands: SmallVec<[_; 4]> = (types.iter().enumerate())
            .map(|(index, ty)| {
                Some(Operand {
                    ty: ty.as_ref()?,
                    constant: self.tensor(index),
                })
            })
            .collect();
        Ok(infer::output_types(self.op, &operands, self.outputs)?)
    }

    /// The results of a node that reads only sizes, or only known elements.
    pub(crate) fn evaluate(&self) -> Result<Vec<Tensor>, EvalError> {
        if matches!(self.op, Op::Shape { .. } | Op::Size) {
            let ty = self.output_types()?.swap_remove(0);
            let shape = ty.as_tensor().and_then(TensorType::static_shape);
            let (shape, sizes) = shape.zip(ty.integers()).ok_or_else(unknown_sizes)?;
            return Ok(vec![Tensor::new(&shape, sizes)?]);
        }
        let operand = |index| self.tensor(index).cloned().map(Datum::from);
        let operands: SmallVec<[_; 4]> = (0..self.operands.len()).map(operand).collect();
        let results = tenfold_ops::evaluate(self.op, &operands, self.outputs, self.cx)?;
        Ok(results
            .iter()
            .filter_map(Datum::as_tensor)
            .cloned()
            .collect())
    }
}

fn unknown_sizes() -> EvalError {
    EvalError::new("its sizes are not known")
}

/// The rank and then the dimensions of each type.
pub(crate) fn output_shapes(types: &[Type]) -> Result<Shape, EvalError> {
    let mut numbers = Shape::new();
    for ty in types {
        let tensor = ty.as_tensor().ok_or_else(unknown_sizes)?;
        let shape = tensor.static_shape().ok_or_else(unknown_sizes)?;
        let bytes = element_count(&shape)
            .ok()
            .and_then(|count| tensor.dtype.bytes_for(count));
        if bytes.is_none() {
            return Err(EvalError::new(format!(
                "a result of type {ty} is too large to address"
            )));
        }
        numbers.push(shape.len());
        numbers.extend(shape);
    }
    Ok(numbers)
}

/// Which constants a form holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contents {
    /// Those that can decide a size. Without their weights, a model's layers have the same forms.
    Parameters,
    All,
}

enum Content {
    Unknown,
    Constant(Tensor),
    Table(usize),
}

struct FormOperand {
    dtype: DType,
    sizes: Sizes,
    content: Content,
}

pub(crate) struct Form {
    pub op: Op,
    operands: Vec<Option<FormOperand>>,
    pub outputs: usize,
}

fn is_small(tensor: &Tensor) -> bool {
    tensor.len() <= TensorType::MAX_TRACKED_ELEMENTS && tensor.dtype() != DType::String
}

impl Form {
    /// `None` if nothing about the node can differ from run to run.
    pub fn of(
        node: &StaticNode,
        outputs: usize,
        trace: &Trace,
        contents: Contents,
    ) -> Option<Form> {
        if !node.inputs.iter().flatten().any(|&id| trace[id].is_open()) {
            return None;
        }
        let is_held = |tensor: &Tensor| {
            contents == Contents::All
                || is_small(tensor)
                || matches!(tensor.dtype(), DType::I64 | DType::Bool)
        };
        let operand = |value: &StaticValue| FormOperand {
            dtype: value.dtype,
            sizes: value.sizes.clone(),
            content: match (&value.table, value.tensor()) {
                (Some(table), _) => Content::Table(table.index),
                (_, Some(tensor)) if is_held(tensor) => Content::Constant(tensor.clone()),
                _ => Content::Unknown,
            },
        };
        let operands = node
            .inputs
            .iter()
            .map(|input| input.map(|id| operand(&trace[id])));
        Some(Form {
            op: node.op.clone(),
            operands: operands.collect(),
            outputs,
        })
    }

    /// Words that two forms of one operator share only if they are the same.
    pub fn identity(&self) -> Vec<usize> {
        let mut words = vec![self.outputs];
        for operand in &self.operands {
            let Some(operand) = operand else {
                words.push(usize::MAX);
                continue;
            };
            words.extend([operand.dtype as usize, operand.sizes.len()]);
            words.extend(operand.sizes.iter().flat_map(|size| size.identity()));
            match &operand.content {
                Content::Unknown => words.push(0),
                Content::Table(index) => words.extend([1, *index]),
                Content::Constant(tensor) if is_small(tensor) => {
                    words.push(2);
                    words.extend(tensor.bytes().iter().map(|&byte| usize::from(byte)));
                }
                Content::Constant(tensor) => {
                    // The form keeps the tensor alive, so no other can take its address.
                    let strings = tensor
                        .as_slice::<String>()
                        .map(|strings| strings.as_ptr().addr());
                    words.extend([3, strings.unwrap_or(tensor.bytes().as_ptr().addr())]);
                }
            }
        }
        words
    }

    pub fn concrete<'a>(&'a self, numbers: &'a Numbers, cx: &'a RunContext) -> ConcreteNode<'a> {
        let operand = |operand: &'a FormOperand| ConcreteOperand {
            dtype: operand.dtype,
            shape: numbers.all(&operand.sizes),
            tensor: match &operand.content {
                Content::Unknown => None,
                Content::Constant(tensor) => Some(tensor),
                Content::Table(index) => Some(&numbers.tables[*index]),
            },
        };
        let operands = self.operands.iter().map(|own| own.as_ref().map(operand));
        ConcreteNode {
            op: &self.op,
            operands: operands.collect(),
            outputs: self.outputs,
            cx,
        }
    }

    pub fn shapes(&self) -> impl Iterator<Item = &Sizes> {
        self.operands.iter().flatten().map(|operand| &operand.sizes)
    }
}
