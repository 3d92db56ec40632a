//! Changing what is in a graph. An edit costs what it touches.

use std::mem;

use super::*;

impl Graph {
    /// Names a value. An empty name is none.
    pub fn set_name(&mut self, value: ValueId, name: &str) {
        self.values[value.index()].name = (!name.is_empty()).then(|| name.into());
    }

    /// Names a node. An empty name is none.
    pub fn set_node_name(&mut self, node: NodeId, name: &str) {
        self.nodes[node.index()].name = (!name.is_empty()).then(|| name.into());
    }

    /// Sets a value's type. Those computed from it keep theirs.
    pub fn set_type(&mut self, value: ValueId, ty: Type) {
        self.note_type(&ty);
        self.values[value.index()].ty = ty;
    }

    /// Gives an input of the top level a value to take when the caller gives none.
    pub fn set_default(&mut self, input: ValueId, tensor: Tensor) {
        self.defaults.insert(input, tensor);
    }

    /// Changes what a node computes. Its outputs keep their types.
    pub fn set_op(&mut self, node: NodeId, op: Op) {
        self.nodes[node.index()].op = op;
    }

    /// Sets all of a node's operands.
    pub fn set_inputs(&mut self, node: NodeId, inputs: &[Option<ValueId>]) {
        let old = mem::replace(&mut self.nodes[node.index()].inputs, inputs.into());
        self.move_uses(old, inputs.iter().copied(), |index| Use::Input(node, index));
    }

    /// Sets all of a block's outputs.
    pub fn set_outputs(&mut self, block: BlockId, outputs: &[ValueId]) {
        let old = mem::replace(&mut self.blocks[block.index()].outputs, outputs.into());
        let old = old.into_iter().map(Some);
        let new = outputs.iter().copied().map(Some);
        self.move_uses(old, new, |index| Use::Output(block, index));
    }

    fn move_uses(
        &mut self,
        old: impl IntoIterator<Item = Option<ValueId>>,
        new: impl Iterator<Item = Option<ValueId>>,
        place: impl Fn(u32) -> Use,
    ) {
        for (index, value) in (0..).zip(old) {
            if let Some(value) = value {
                self.values[value.index()].uses.remove(&place(index));
            }
        }
        for (index, value) in (0..).zip(new) {
            if let Some(value) = value {
                self.values[value.index()].uses.insert(place(index));
            }
        }
    }

    /// Makes every reader of `old` read `new`.
    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) {
        for place in mem::take(&mut self.values[old.index()].uses).iter() {
            match place {
                Use::Input(node, index) => {
                    self.nodes[node.index()].inputs[index as usize] = Some(new)
                }
                Use::Output(block, index) => {
                    self.blocks[block.index()].outputs[index as usize] = new
                }
            }
            self.values[new.index()].uses.insert(place);
        }
    }

    /// Moves a node, with its bodies, to just before another, which may be in another block.
    pub fn move_before(&mut self, node: NodeId, next: NodeId) {
        if node != next {
            self.unlink(node);
            self.link(node, self.node(next).block, Some(next));
        }
    }

    /// Moves a node, with its bodies, to the end of a block.
    pub fn move_to_end(&mut self, node: NodeId, block: BlockId) {
        self.unlink(node);
        self.link(node, block, None);
    }

    /// Removes a node and its bodies. Anything that still reads its outputs is left ill formed.
    pub fn remove_node(&mut self, node: NodeId) {
        let mut pending = vec![node];
        while let Some(id) = pending.pop() {
            if mem::replace(&mut self.nodes[id.index()].is_removed, true) {
                continue;
            }
            self.unlink(id);
            self.set_inputs(id, &[]);
            for output in self.node(id).outputs.clone() {
                self.values[output.index()].definition = Definition::Missing;
            }
            for body in self.node(id).bodies.clone() {
                self.set_outputs(body, &[]);
                pending.extend(self.nodes(body));
            }
        }
    }

    /// Puts a well-formed composite's body in its place. The results keep their names.
    pub fn inline_composite(&mut self, id: NodeId) {
        let node = self.node(id).clone();
        let (Op::Composite { .. }, &[body]) = (node.op(), node.bodies()) else {
            return;
        };
        let inputs = self.block(body).inputs.clone();
        for (&input, &operand) in inputs.iter().zip(node.inputs.iter().flatten()) {
            self.replace_uses(input, operand);
        }
        for (&old, new) in node.outputs.iter().zip(self.block(body).outputs.clone()) {
            if let Some(inner) = self.producer(new)
                && self.node(inner).block == body
            {
                self.values[new.index()].name = self.value(old).name.clone();
            }
            self.replace_uses(old, new);
        }
        for inner in self.nodes(body).collect::<Vec<_>>() {
            self.move_before(inner, id);
        }
        self.remove_node(id);
    }

    /// Lets go of a constant's tensor if nothing reads it, and says whether it did.
    pub fn remove_if_unused_constant(&mut self, value: ValueId) -> bool {
        let is_unused = self.constant(value).is_some() && self.value(value).uses().len() == 0;
        if is_unused {
            self.values[value.index()].definition = Definition::Missing;
        }
        is_unused
    }

    fn unlink(&mut self, id: NodeId) {
        let Node {
            block,
            previous,
            next,
            ..
        } = *self.node(id);
        match previous {
            Some(previous) => self.set_next(previous, next),
            None => self.blocks[block.index()].first = next,
        }
        match next {
            Some(next) => self.nodes[next.index()].previous = previous,
            None => self.blocks[block.index()].last = previous,
        }
    }
}
