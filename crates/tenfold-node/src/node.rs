//! One variable or operation.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::Arc;

use crate::{NodeId, OpDesc, VarDesc, printable};

/// Which of the two a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    /// A value that operations read and write.
    Variable,
    /// An operator applied to variables.
    Operation,
}

/// Why a node could not give what it was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum NodeError {
    #[error("node {node:?} is a variable, not an operation")]
    NotAnOperation { node: String },
    #[error("node {node:?} is an operation, not a variable")]
    NotAVariable { node: String },
    #[error("node {node:?} is not wrapped, so it has no {wanted}")]
    NotWrapped { node: String, wanted: &'static str },
    #[error("node {node:?} is wrapped by {actual}, not by {wanted}")]
    WrongWrapper {
        node: String,
        wanted: &'static str,
        actual: &'static str,
    },
}

#[derive(Debug)]
enum Descriptor {
    Variable(Option<VarDesc>),
    Operation(Option<OpDesc>),
}

#[derive(Debug)]
struct Wrapper {
    type_name: &'static str,
    value: Box<dyn Any>,
}

/// A variable or an operation. A [`NodeGraph`](crate::NodeGraph) gives it its edges.
///
/// ```
/// use tenfold_node::{Node, OpDesc};
///
/// let mut node = Node::from(OpDesc::new("relu").with_input("X", ["x"]).with_output("Out", ["y"]));
/// assert_eq!(node.to_string(), "{Out=[y]} = relu(X=[x])");
/// node.wrap(7u32);
/// assert_eq!(node.wrapper::<u32>(), Ok(&7));
/// assert!(node.wrapper::<i32>().is_err());
/// ```
#[derive(Debug)]
pub struct Node {
    pub(crate) name: Arc<str>,
    descriptor: Descriptor,
    /// Each neighbour's name is kept beside its id, so that a node prints without its graph.
    pub(crate) inputs: Vec<(NodeId, Arc<str>)>,
    pub(crate) outputs: Vec<(NodeId, Arc<str>)>,
    wrapper: Option<Wrapper>,
}

impl Node {
    fn new(name: Arc<str>, descriptor: Descriptor) -> Node {
        Node {
            name,
            descriptor,
            inputs: Vec::new(),
            outputs: Vec::new(),
            wrapper: None,
        }
    }

    /// A variable without a descriptor.
    pub fn variable(name: &str) -> Node {
        Node::new(name.into(), Descriptor::Variable(None))
    }

    /// An operation without a descriptor.
    pub fn operation(name: &str) -> Node {
        Node::new(name.into(), Descriptor::Operation(None))
    }

    /// An operation with a descriptor, and a name other than its operator's.
    pub fn named_operation(name: &str, descriptor: OpDesc) -> Node {
        Node::new(name.into(), Descriptor::Operation(Some(descriptor)))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is a variable or an operation.
    pub fn kind(&self) -> NodeKind {
        match self.descriptor {
            Descriptor::Variable(_) => NodeKind::Variable,
            Descriptor::Operation(_) => NodeKind::Operation,
        }
    }

    /// The nodes with an edge to it, in the order in which they were connected.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = NodeId> + '_ {
        self.inputs.iter().map(|(id, _)| *id)
    }

    /// The nodes that it has an edge to, likewise.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = NodeId> + '_ {
        self.outputs.iter().map(|(id, _)| *id)
    }

    /// An operation's descriptor, if it has one.
    pub fn op(&self) -> Result<Option<&OpDesc>, NodeError> {
        match &self.descriptor {
            Descriptor::Operation(descriptor) => Ok(descriptor.as_ref()),
            Descriptor::Variable(_) => Err(NodeError::NotAnOperation {
                node: self.name().into(),
            }),
        }
    }

    /// A variable's descriptor, if it has one.
    pub fn var(&self) -> Result<Option<&VarDesc>, NodeError> {
        match &self.descriptor {
            Descriptor::Variable(descriptor) => Ok(descriptor.as_ref()),
            Descriptor::Operation(_) => Err(NodeError::NotAVariable {
                node: self.name().into(),
            }),
        }
    }

    /// Makes the node own `wrapper`, and drops the one that it had.
    pub fn wrap<T: Any>(&mut self, wrapper: T) {
        self.wrapper = Some(Wrapper {
            type_name: type_name::<T>(),
            value: Box::new(wrapper),
        });
    }

    /// Whether it has a wrapper of exactly this type.
    pub fn is_wrapped_by<T: Any>(&self) -> bool {
        self.wrapper
            .as_ref()
            .is_some_and(|wrapper| wrapper.value.is::<T>())
    }

    /// Its wrapper, which must have exactly this type.
    pub fn wrapper<T: Any>(&self) -> Result<&T, NodeError> {
        let found = self
            .wrapper
            .as_ref()
            .and_then(|wrapper| wrapper.value.downcast_ref());
        found.ok_or_else(|| {
            no_wrapper::<T>(
                &self.name,
                self.wrapper.as_ref().map(|wrapper| wrapper.type_name),
            )
        })
    }

    /// The same, to change it.
    pub fn wrapper_mut<T: Any>(&mut self) -> Result<&mut T, NodeError> {
        let actual = self.wrapper.as_ref().map(|wrapper| wrapper.type_name);
        let found = self
            .wrapper
            .as_mut()
            .and_then(|wrapper| wrapper.value.downcast_mut());
        found.ok_or_else(|| no_wrapper::<T>(&self.name, actual))
    }
}

fn no_wrapper<T>(node: &str, actual: Option<&'static str>) -> NodeError {
    let node = node.into();
    let wanted = type_name::<T>();
    match actual {
        Some(actual) => NodeError::WrongWrapper {
            node,
            wanted,
            actual,
        },
        None => NodeError::NotWrapped { node, wanted },
    }
}

/// An operation that is named after its operator.
impl From<OpDesc> for Node {
    fn from(descriptor: OpDesc) -> Node {
        Node::new(
            descriptor.operator.as_str().into(),
            Descriptor::Operation(Some(descriptor)),
        )
    }
}

impl From<VarDesc> for Node {
    fn from(descriptor: VarDesc) -> Node {
        Node::new(
            descriptor.name.as_str().into(),
            Descriptor::Variable(Some(descriptor)),
        )
    }
}

/// One [printable] line: a variable's name, an operation's descriptor, or else `{outputs} = name(inputs)`, with the
/// neighbours' names in descending order.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |edges: &[(NodeId, Arc<str>)]| {
            let mut names: Vec<&str> = edges.iter().map(|(_, name)| &**name).collect();
            names.sort_unstable_by(|a, b| b.cmp(a));
            names.join(", ")
        };
        match &self.descriptor {
            Descriptor::Variable(_) => f.write_str(&printable(&self.name)),
            Descriptor::Operation(Some(descriptor)) => descriptor.fmt(f),
            Descriptor::Operation(None) => f.write_str(&printable(&format!(
                "{{{}}} = {}({})",
                names(&self.outputs),
                self.name,
                names(&self.inputs)
            ))),
        }
    }
}
