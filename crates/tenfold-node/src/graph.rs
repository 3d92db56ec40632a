//! Nodes and the edges between them.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use crate::{Node, NodeKind};

/// Names a node of one [`NodeGraph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(usize);

impl NodeId {
    /// Its place among the graph's nodes.
    pub fn index(self) -> usize {
        self.0
    }
}

/// A branch or a loop's body.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Body {
    /// The operation that runs it.
    pub owner: NodeId,
    /// Its role there, such as `then`.
    pub name: String,
    /// The variables that it takes.
    pub inputs: Vec<NodeId>,
    /// The variables that it gives.
    pub outputs: Vec<NodeId>,
}

/// Owns nodes, and so their wrappers. Methods panic when given an id of another graph.
///
/// ```
/// use tenfold_node::{Node, NodeGraph};
///
/// let mut graph = NodeGraph::default();
/// let [n1, n2, n3] = [Node::variable("n1"), Node::variable("n2"), Node::operation("n3")].map(|node| graph.add(node));
/// graph.connect(n1, n3);
/// graph.connect(n3, n2);
/// assert_eq!(graph[n3].to_string(), "{n2} = n3(n1)");
/// ```
#[derive(Debug, Default)]
pub struct NodeGraph {
    nodes: Vec<Node>,
    pub(crate) inputs: Vec<NodeId>,
    pub(crate) outputs: Vec<(String, NodeId)>,
    pub(crate) bodies: Vec<Body>,
    /// For each node that lies in a body, that body's index.
    pub(crate) scopes: HashMap<NodeId, usize>,
    pub(crate) sources: HashMap<tenfold_ir::NodeId, NodeId>,
}

impl NodeGraph {
    /// Adds a node.
    pub fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() - 1)
    }

    /// Adds an edge.
    pub fn connect(&mut self, from: NodeId, to: NodeId) {
        let source = self[from].name.clone();
        let target = self[to].name.clone();
        self[from].outputs.push((to, target));
        self[to].inputs.push((from, source));
    }

    /// Every node, in the order in which they were added.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &Node)> {
        self.nodes
            .iter()
            .enumerate()
            .map(|(index, node)| (NodeId(index), node))
    }

    /// The operations among them. Each comes before those of its bodies.
    pub fn operations(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes()
            .filter(|(_, node)| node.kind() == NodeKind::Operation)
    }

    /// The variables that the graph takes.
    pub fn inputs(&self) -> &[NodeId] {
        &self.inputs
    }

    /// The variables that it gives, each under the name that a caller sees.
    pub fn outputs(&self) -> &[(String, NodeId)] {
        &self.outputs
    }

    /// Its branches and loop bodies, at any depth.
    pub fn bodies(&self) -> &[Body] {
        &self.bodies
    }

    /// The index among [`bodies`](Self::bodies) of the one that a node lies in.
    pub fn body_of(&self, node: NodeId) -> Option<usize> {
        self.scopes.get(&node).copied()
    }

    /// The operation that shows a node of the function that this graph is a view [of](Self::of). A composite stands
    /// for all the nodes of its body.
    pub fn operation_of(&self, source: tenfold_ir::NodeId) -> Option<NodeId> {
        self.sources.get(&source).copied()
    }
}

impl Index<NodeId> for NodeGraph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl IndexMut<NodeId> for NodeGraph {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0]
    }
}
