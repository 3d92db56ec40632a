//! Decides which nodes run as one step: each chain of elementwise nodes, with the anchor that feeds it.

use std::collections::HashMap;

use tenfold_runtime::{StaticId, StaticNode};

use crate::{
    Builder, ChainLimit, Elementwise, Expression, Node, Result, Role, Target, Value, View,
};

/// The elementwise nodes that follow an anchor. There may be none.
pub struct Tail<'a, T: Target> {
    /// The anchor's result, which nothing else reads if there are nodes.
    pub(crate) anchor: Option<Value<'a>>,
    pub(crate) nodes: &'a [(Node<'a>, Elementwise<T>)],
}

impl<T: Target> Clone for Tail<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Target> Copy for Tail<'_, T> {}

impl<'a, T: Target> Tail<'a, T> {
    /// For a kernel that nothing follows.
    pub fn none() -> Self {
        Tail {
            anchor: None,
            nodes: &[],
        }
    }

    /// Whether it reads anything but the anchor's result and single numbers.
    pub fn reads_arrays(self) -> bool {
        let own = || {
            self.nodes
                .iter()
                .map(|(node, _)| node.output())
                .chain(self.anchor)
        };
        let mut operands = self.nodes.iter().flat_map(|(node, _)| node.inputs());
        operands.any(|operand| is_array(operand) && own().all(|own| own.id() != operand.id()))
    }

    /// Runs it as a step of its own, on a result that the anchor has stored.
    pub fn emit_on(self, builder: &mut Builder<'_, T>, result: View) -> Result<View> {
        if self.nodes.is_empty() {
            return Ok(result);
        }
        self.anchor
            .into_iter()
            .for_each(|anchor| builder.define(anchor, result.clone()));
        builder.lower_chain(self.nodes)
    }
}

fn is_array(value: Value<'_>) -> bool {
    value.tensor().is_none_or(|tensor| tensor.len() > 1)
}

/// Nodes that are lowered together. Only the last one's results are needed outside.
struct Unit<'a, T: Target> {
    head: Option<(Node<'a>, Role<T>)>,
    chain: Vec<(Node<'a>, Elementwise<T>)>,
    cost: Cost,
}

/// What a chain uses of its limit.
#[derive(Default)]
struct Cost {
    functions: usize,
    arrays: Vec<StaticId>,
}

impl Cost {
    /// With one more node at the chain's start.
    fn with(&self, node: Node<'_>, functions: usize) -> Cost {
        let mut arrays = self.arrays.clone();
        arrays.extend(
            node.inputs()
                .filter(|&input| is_array(input))
                .map(Value::id),
        );
        arrays.retain(|&id| id != node.output().id());
        arrays.sort_unstable();
        arrays.dedup();
        Cost {
            functions: self.functions + functions,
            arrays,
        }
    }

    fn is_within(&self, limit: ChainLimit) -> bool {
        self.functions <= limit.functions && self.arrays.len() <= limit.arrays
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Readers {
    /// All are in the chain of this unit.
    Chain(usize),
    Several,
}

/// Walks backward, so that a node is seen after all its readers. It joins their chain if they are all in one.
fn units<'a, T: Target>(target: &T, nodes: &[Node<'a>], outputs: &[StaticId]) -> Vec<Unit<'a, T>> {
    let limit = target.chain_limit();
    let mut readers: HashMap<_, _> = outputs.iter().map(|&id| (id, Readers::Several)).collect();
    let mut units: Vec<Unit<'a, T>> = Vec::new();
    for &node in nodes.iter().rev() {
        let role = target.role(node).expect("the delegate took this node");
        let host = match readers.get(&node.output().id()) {
            Some(&Readers::Chain(unit)) if can_join(&units[unit], node, &role, limit) => unit,
            _ => {
                units.push(Unit {
                    head: None,
                    chain: Vec::new(),
                    cost: Cost::default(),
                });
                units.len() - 1
            }
        };
        let unit = &mut units[host];
        let reader = match role {
            Role::Elementwise(elementwise) => {
                unit.cost = unit.cost.with(node, elementwise.functions);
                unit.chain.push((node, elementwise));
                Readers::Chain(host)
            }
            role => {
                unit.head = Some((node, role));
                Readers::Several
            }
        };
        for input in node.inputs() {
            let known = readers.entry(input.id()).or_insert(reader);
            *known = if *known == reader {
                reader
            } else {
                Readers::Several
            };
        }
    }
    units.reverse();
    units.iter_mut().for_each(|unit| unit.chain.reverse());
    units
}

fn can_join<T: Target>(
    unit: &Unit<'_, T>,
    node: Node<'_>,
    role: &Role<T>,
    limit: ChainLimit,
) -> bool {
    let fits = match role {
        Role::Elementwise(own) => {
            !own.ends_chain && unit.cost.with(node, own.functions).is_within(limit)
        }
        Role::Anchor(_) => unit.head.is_none() && unit.cost.is_within(limit),
        Role::Single(_) | Role::Multiple(_) => false,
    };
    fits && unit.chain[0].0.shape() == node.shape()
}

impl<T: Target> Builder<'_, T> {
    /// Adds the steps for some nodes. Of their results, only `outputs` are sure to have views afterward.
    pub(crate) fn lower_nodes(
        &mut self,
        nodes: &[&StaticNode],
        outputs: &[StaticId],
    ) -> Result<()> {
        let nodes = self.with_float_sums(nodes, outputs);
        let nodes = Vec::from_iter(nodes.iter().map(|node| Node::new(node, self.trace())));
        for Unit { head, chain, .. } in units(&self.target, &nodes, outputs) {
            self.cx.check()?;
            let first = head.as_ref().map_or_else(|| chain[0].0, |(node, _)| *node);
            let last = chain.last().map_or(first, |(node, _)| *node);
            self.node = first.source();
            let results = match head {
                Some((node, Role::Anchor(lower))) => {
                    vec![lower(
                        self,
                        node,
                        Tail {
                            anchor: Some(node.output()),
                            nodes: &chain,
                        },
                    )?]
                }
                Some((node, Role::Single(lower))) => vec![lower(self, node)?],
                Some((node, Role::Multiple(lower))) => lower(self, node)?,
                Some((_, Role::Elementwise(_))) | None => vec![self.lower_chain(&chain)?],
            };
            last.outputs()
                .zip(results)
                .for_each(|(value, view)| self.define(value, view));
        }
        Ok(())
    }

    fn lower_chain(&mut self, nodes: &[(Node<'_>, Elementwise<T>)]) -> Result<View> {
        let (last, _) = nodes[nodes.len() - 1];
        let mut expression = Expression::new(last.shape());
        expression.append(
            self,
            Tail {
                anchor: None,
                nodes,
            },
        )?;
        if expression.is_empty() {
            let input = self.stored(nodes[0].0.input(0))?;
            return Ok(self.converted(&input, expression.output));
        }
        let order = self.order_for(last.output(), expression.natural_order());
        Ok(expression.emit_in(self, &order))
    }
}
