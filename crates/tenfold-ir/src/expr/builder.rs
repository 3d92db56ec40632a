//! The graph that is being built, the place where its next node goes, and the first error.

use std::cell::{Cell, RefCell, RefMut};

use super::Expr;
use crate::{BlockId, Builder, DType, Graph, NodeId, Op, Tensor, Type, ValueId};

/// Why a formula could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BuildError(pub(super) String);

/// Gives a writer's error, which has the variant `Inexpressible(String)`, what every writer needs of it.
#[doc(hidden)]
#[macro_export]
macro_rules! write_error_conversions {
    ($error:ident) => {
        impl From<$crate::expr::BuildError> for $error {
            fn from(error: $crate::expr::BuildError) -> $error {
                $error::Inexpressible(error.to_string())
            }
        }

        impl $error {
            /// Says which node could not be written.
            pub(crate) fn at(self, graph: &$crate::Graph, node: $crate::NodeId) -> $error {
                match self {
                    $error::Inexpressible(cause) => {
                        $error::Inexpressible(format!("{}: {cause}", graph.describe(node)))
                    }
                    other => other,
                }
            }
        }
    };
}

/// Where new nodes go.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// At the end of a block.
    EndOf(BlockId),
    /// Just before a node.
    Before(NodeId),
}

/// Looks at a node that was just added, and gives the constants that take its place, if any.
///
/// Formats pass axes and sizes as tensors. With a folder, one formula serves them whether or not they are constants.
pub type Folder = fn(&Graph, NodeId) -> Option<Vec<Tensor>>;

/// Holds a graph while [`Expr`]s add nodes to it.
pub struct ExprBuilder {
    graph: RefCell<Graph>,
    pub(super) place: Cell<Place>,
    folder: Folder,
    error: RefCell<Option<BuildError>>,
}

impl Default for ExprBuilder {
    fn default() -> Self {
        ExprBuilder::new()
    }
}

impl ExprBuilder {
    /// A builder for a new graph.
    pub fn new() -> ExprBuilder {
        let graph = Graph::new();
        let place = Place::EndOf(graph.root());
        ExprBuilder::on(graph, place)
    }

    pub(super) fn on(graph: Graph, place: Place) -> ExprBuilder {
        ExprBuilder {
            graph: graph.into(),
            place: place.into(),
            folder: |_, _| None,
            error: RefCell::default(),
        }
    }

    /// Folds new nodes with `folder`. Without one, no node is folded.
    pub fn with_folder(self, folder: Folder) -> ExprBuilder {
        ExprBuilder { folder, ..self }
    }

    /// The graph, which must be let go before the builder or one of its values is used again.
    pub fn graph(&self) -> RefMut<'_, Graph> {
        self.graph.borrow_mut()
    }

    /// The finished graph.
    pub fn into_graph(self) -> Graph {
        self.graph.into_inner()
    }

    /// Notes an error, unless there is an earlier one.
    pub fn fail(&self, cause: String) {
        self.error.borrow_mut().get_or_insert(BuildError(cause));
    }

    /// Reports the first error since the last call.
    pub fn check(&self) -> Result<(), BuildError> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// A fact that a formula needs. An earlier error is the likely cause of a missing one, so it is given instead.
    pub(super) fn require<T>(
        &self,
        fact: Option<T>,
        cause: impl FnOnce() -> String,
    ) -> Result<T, BuildError> {
        let earlier = self.error.borrow().clone();
        earlier.map_or_else(|| fact.ok_or_else(|| BuildError(cause())), Err)
    }

    /// A value that the graph already has.
    pub fn value(&self, id: ValueId) -> Expr<'_> {
        Expr { builder: self, id }
    }

    /// The results of a node.
    pub fn outputs(&self, node: NodeId) -> Vec<Expr<'_>> {
        let graph = self.graph();
        let outputs = graph.node(node).outputs();
        outputs.iter().map(|&id| self.value(id)).collect()
    }

    /// A constant.
    pub fn constant(&self, tensor: Tensor) -> Expr<'_> {
        self.value(self.graph().add_constant(tensor))
    }

    /// An `i64` scalar.
    pub fn integer(&self, value: i64) -> Expr<'_> {
        self.constant(Tensor::scalar(value))
    }

    /// A list of `i64`, such as axes or a shape.
    pub fn list(&self, values: &[i64]) -> Expr<'_> {
        self.constant(Tensor::vector(values.to_vec()))
    }

    /// A list of numbers, cast to an element type.
    pub fn numbers(&self, values: &[f64], dtype: DType) -> Expr<'_> {
        self.constant(Tensor::vector(values.to_vec())).cast(dtype)
    }

    /// A type with a new symbol for each of its unknown sizes.
    pub fn with_symbols(&self, mut ty: Type) -> Type {
        if let Type::Tensor(tensor) = &mut ty {
            for size in tensor.shape.iter_mut().flatten() {
                if size.is_unknown() {
                    *size = self.graph().fresh_symbol();
                }
            }
        }
        ty
    }

    /// Adds a node with one result.
    pub fn apply(&self, op: Op, operands: &[Expr<'_>]) -> Expr<'_> {
        let operands: Vec<_> = operands.iter().copied().map(Some).collect();
        self.node(op, &operands, 1)[0]
    }

    /// Adds a node without bodies, and gives its results or the constants that they fold to.
    pub fn node(&self, op: Op, operands: &[Option<Expr<'_>>], outputs: usize) -> Vec<Expr<'_>> {
        let last_given = operands.iter().rposition(Option::is_some);
        let operands = &operands[..last_given.map_or(0, |last| last + 1)];
        let node = self.add(op, operands, &[], outputs);
        let is_sound = self.error.borrow().is_none();
        let folded = is_sound.then(|| (self.folder)(&self.graph(), node));
        let Some(tensors) = folded.flatten() else {
            return self.outputs(node);
        };
        self.graph().remove_node(node);
        let constant = |tensor| self.constant(tensor);
        tensors.into_iter().map(constant).collect()
    }

    /// Adds a node just as it is given, which is never folded.
    pub fn add(
        &self,
        op: Op,
        operands: &[Option<Expr<'_>>],
        bodies: &[BlockId],
        outputs: usize,
    ) -> NodeId {
        let inputs = ids(operands);
        let mut graph = self.graph();
        let mut cursor = self.cursor(&mut graph);
        let checked = cursor.node(op.clone(), &inputs, bodies, outputs);
        checked.unwrap_or_else(|error| {
            self.fail(error.to_string());
            cursor.node_with_types(op, &inputs, bodies, vec![Type::Unknown; outputs])
        })
    }

    /// Adds a node that has no type rule, with results of these types.
    pub fn add_typed(
        &self,
        op: Op,
        operands: &[Option<Expr<'_>>],
        types: Vec<Type>,
    ) -> Vec<Expr<'_>> {
        let types = types.into_iter().map(|ty| self.with_symbols(ty)).collect();
        let node = self
            .cursor(&mut self.graph())
            .node_with_types(op, &ids(operands), &[], types);
        self.outputs(node)
    }

    fn cursor<'g>(&self, graph: &'g mut Graph) -> Builder<'g> {
        match self.place.get() {
            Place::EndOf(block) => graph.at_end(block),
            Place::Before(node) => graph.before(node),
        }
    }
}

pub(super) fn ids(operands: &[Option<Expr<'_>>]) -> Vec<Option<ValueId>> {
    let id = |operand: &Option<Expr<'_>>| operand.map(Expr::id);
    operands.iter().map(id).collect()
}
