//! A straight-line graph in which every shape is known.

use std::sync::Arc;

use smallvec::SmallVec;
use tenfold_ir::{NodeId, Op, RunContext};
use tenfold_ops::EvalError;
use tenfold_tensor::{DType, Shape, Tensor};

use crate::sizes::{ConcreteNode, Contents, Form, Table, Tape};
use crate::{Constant, Rule, Size, Sizes};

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
    /// Its dimensions. A delegate that [leaves sizes open](crate::Delegate::leaves_sizes_open) reads `sizes` instead.
    pub shape: Shape,
    /// Its dimensions in every run that the plan serves.
    pub sizes: Sizes,
    /// Its elements, if every run of the plan sees the same. A weight is the same tensor in every plan.
    pub constant: Option<Constant>,
    /// Whether it was there before the stage, as a tensor that a plan can [get](crate::Call::tensor) without a copy.
    pub is_held: bool,
    pub(crate) table: Option<Table>,
}

impl StaticValue {
    pub(crate) fn new(dtype: DType, sizes: Sizes) -> Self {
        let shape = sizes.iter().map(|size| size.traced()).collect();
        StaticValue {
            dtype,
            shape,
            sizes,
            constant: None,
            is_held: false,
            table: None,
        }
    }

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

    /// Whether its elements are known before a run: it is a constant, or follows from sizes alone.
    pub fn is_known(&self) -> bool {
        self.constant.is_some() || self.table.is_some()
    }

    /// Its elements, if they are known. The plan then serves no run in which they differ.
    pub fn pinned(&self) -> Option<&Tensor> {
        if let Some(table) = &self.table {
            Tape::with(|tape| tape.expect(table));
        }
        self.traced_tensor()
    }

    pub(crate) fn traced_tensor(&self) -> Option<&Tensor> {
        self.table
            .as_ref()
            .map(|table| &table.traced)
            .or_else(|| self.tensor())
    }

    /// Whether what is known of it can differ between the runs of a plan.
    pub(crate) fn is_open(&self) -> bool {
        self.table.is_some() || self.sizes.iter().any(|size| size.slot().is_some())
    }
}

impl From<Tensor> for StaticValue {
    fn from(tensor: Tensor) -> Self {
        let value = StaticValue::new(tensor.dtype(), Size::all(tensor.shape()));
        StaticValue {
            constant: Some(tensor.into()),
            ..value
        }
    }
}

/// An operator without effects, whose operands its type rule has accepted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StaticNode {
    /// What it computes.
    pub op: Op,
    /// Its operands, and then what its body reads from outside.
    pub inputs: SmallVec<[Option<StaticId>; 3]>,
    /// Its results.
    pub outputs: SmallVec<[StaticId; 2]>,
    /// The graph's node that it came from.
    pub source: NodeId,
    /// That of a `scan`. Only a delegate that [leaves sizes open](crate::Delegate::leaves_sizes_open) is offered one.
    pub body: Option<Arc<Body>>,
    pub(crate) runner: Runner,
}

/// What may run a node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Runner {
    Any,
    /// Only running it tells the sizes of its results.
    Reference,
    /// It is a `concat` that adds to state.
    Append(Appending),
}

/// State that grows along its outermost axis, in place if nothing else holds it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Appending {
    pub axis: usize,
    /// The variable that holds the state, and is assigned the result. Without one, a loop carries it.
    pub variable: Option<String>,
}

impl StaticNode {
    pub(crate) fn new(
        op: Op,
        inputs: impl IntoIterator<Item = Option<StaticId>>,
        source: NodeId,
    ) -> Self {
        let inputs = inputs.into_iter().collect();
        StaticNode {
            op,
            inputs,
            outputs: SmallVec::new(),
            source,
            body: None,
            runner: Runner::Any,
        }
    }

    /// One operand, if it is present.
    pub fn input(&self, index: usize) -> Option<StaticId> {
        self.inputs.get(index).copied().flatten()
    }
}

/// One turn of a `scan`. There is at least one turn, and what is carried keeps its type.
#[derive(Debug)]
#[non_exhaustive]
pub struct Body {
    /// What is carried, and then a slice of each scanned operand.
    pub inputs: Vec<StaticId>,
    /// The nodes, each after those that it reads.
    pub nodes: Vec<StaticNode>,
    /// What is carried, and then a slice of each other result.
    pub outputs: Vec<StaticId>,
}

/// The values of a stretch of a graph.
#[derive(Debug, Default)]
pub struct Trace {
    pub(crate) values: Vec<StaticValue>,
    pub(crate) has_quantization: bool,
    pub(crate) cx: RunContext,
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

    /// What a rule gives for a node, in each run. No other rule may have this name.
    pub fn derive(
        &self,
        node: &StaticNode,
        name: &'static str,
        rule: Rule,
    ) -> Result<Sizes, EvalError> {
        let outputs = node.outputs.len();
        let traced = rule(&ConcreteNode::traced(node, outputs, self, &self.cx))?;
        Ok(match Form::of(node, outputs, self, Contents::Parameters) {
            Some(form) => Tape::with(|tape| tape.rule(name, form, rule, &traced)),
            None => Size::all(&traced),
        })
    }

    pub(crate) fn add(&mut self, value: StaticValue) -> StaticId {
        self.values.push(value);
        StaticId(self.values.len() - 1)
    }

    /// Adds a vector of `i64`.
    pub(crate) fn add_list(&mut self, sizes: &[Size]) -> StaticId {
        let traced = Tensor::vector(sizes.iter().map(|size| size.traced() as i64).collect());
        if sizes.iter().all(|size| size.slot().is_none()) {
            return self.add(traced.into());
        }
        let table = Some(Tape::with(|tape| tape.list(sizes, traced)));
        self.add(StaticValue {
            table,
            ..StaticValue::new(DType::I64, Size::all(&[sizes.len()]))
        })
    }
}

impl std::ops::Index<StaticId> for Trace {
    type Output = StaticValue;

    fn index(&self, id: StaticId) -> &StaticValue {
        &self.values[id.0]
    }
}
