//! A straight-line graph in which every shape is known.

use smallvec::SmallVec;
use tenfold_ir::{NodeId, Op, RunContext};
use tenfold_ops::EvalError;
use tenfold_tensor::{DType, Shape, Tensor};

use crate::Constant;

/// Names a value of one [`Trace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StaticId(pub(crate) usize);

impl StaticId {
    /// A number below [`Trace::value_count`], for side tables.
    pub fn index(self) -> usize {
        self.0
    }
}

/// A tensor whose shape is known.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StaticValue {
    /// The type of its elements.
    pub dtype: DType,
    /// Its dimensions.
    pub shape: Shape,
    /// Its elements, if every run of the plan sees the same. A weight is the same tensor in every plan.
    pub constant: Option<Constant>,
}

impl StaticValue {
    /// Its elements, if it is a constant that is [computed](Constant::computed).
    pub fn tensor(&self) -> Option<&Tensor> {
        self.constant.as_ref()?.computed()
    }

    /// Computes it, if it is a constant.
    pub fn compute(&self, cx: &RunContext) -> Result<(), EvalError> {
        self.constant
            .iter()
            .try_for_each(|constant| constant.tensor(cx).map(drop))
    }
}

impl From<Tensor> for StaticValue {
    fn from(tensor: Tensor) -> Self {
        StaticValue {
            dtype: tensor.dtype(),
            shape: tensor.shape().into(),
            constant: Some(tensor.into()),
        }
    }
}

/// An operator without bodies or effects, whose operands its type rule has accepted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StaticNode {
    /// What it computes.
    pub op: Op,
    /// Its operands.
    pub inputs: SmallVec<[Option<StaticId>; 3]>,
    /// Its results.
    pub outputs: SmallVec<[StaticId; 2]>,
    /// The graph's node that it came from.
    pub source: NodeId,
}

impl StaticNode {
    /// One operand, if it is present.
    pub fn input(&self, index: usize) -> Option<StaticId> {
        self.inputs.get(index).copied().flatten()
    }
}

/// The values of a stretch of a graph, for one set of input shapes.
#[derive(Debug, Default)]
pub struct Trace {
    pub(crate) values: Vec<StaticValue>,
    pub(crate) has_quantization: bool,
}

impl Trace {
    /// The number of values.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// Whether any of its nodes, or any of its weights, is quantized.
    #[doc(hidden)]
    pub fn has_quantization(&self) -> bool {
        self.has_quantization
    }

    pub(crate) fn add(&mut self, value: StaticValue) -> StaticId {
        self.values.push(value);
        StaticId(self.values.len() - 1)
    }
}

impl std::ops::Index<StaticId> for Trace {
    type Output = StaticValue;

    fn index(&self, id: StaticId) -> &StaticValue {
        &self.values[id.0]
    }
}
