//! What both formats hold: blocks of operations that read and write named variables. A name may be written again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use tenfold_ir::limits::MAX_NESTING;
use tenfold_ir::{Dim, Type};
use tenfold_node::OpDesc;

use crate::ReadError;

/// The depth to which blocks may nest. Some operators add loops of their own.
pub const MAX_DEPTH: usize = MAX_NESTING - 8;

/// After a weight's name, the attribute with the steps of the integers that stand for it.
pub const WEIGHT_STEPS: &str = "_quant_scale";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// `.pdmodel`.
    Legacy,
    /// Paddle 3's `.json`.
    Pir,
}

pub struct Program {
    pub dialect: Dialect,
    /// Paddle's version in a `.pdmodel`, and the format's in a `.json`.
    pub version: i64,
    pub root: Block,
    /// The type that the file states for each variable. A list of tensors has several.
    pub types: HashMap<String, Vec<Type>>,
    /// The variables that the `.pdiparams` holds, which is in this order.
    pub weights: BTreeSet<String>,
}

#[derive(Default)]
pub struct Block {
    pub arguments: Vec<String>,
    /// The variables that exist only in this block.
    pub locals: HashSet<String>,
    pub operations: Vec<Operation>,
}

pub type Slots = BTreeMap<String, Vec<String>>;

#[derive(Default)]
pub struct Operation {
    pub operator: String,
    /// No slot is empty.
    pub inputs: Slots,
    pub outputs: Slots,
    pub attributes: BTreeMap<String, Attribute>,
    pub bodies: Vec<Block>,
}

/// A single number is a list of one, and a flag is 0 or 1: the formats and their versions differ in just those ways.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    Text(String),
    /// Something that no known operator reads.
    Other,
}

impl Program {
    /// Gives an input other sizes, but for those that are dynamic.
    pub fn resize_input(&mut self, input: &str, shape: &[usize]) {
        for feed in self.root.operations.iter().filter(|own| own.is_input()) {
            let variables = feed.outputs.values().flatten();
            for variable in variables.filter(|own| feed.port_name(own) == input) {
                if let Some([Type::Tensor(ty)]) =
                    self.types.get_mut(variable).map(|own| &mut own[..])
                {
                    let declared = ty.shape.take().filter(|own| own.len() == shape.len());
                    let is_dynamic =
                        |axis: usize| declared.as_ref().is_some_and(|own| own[axis].is_unknown());
                    let size = |axis| {
                        if is_dynamic(axis) {
                            Dim::UNKNOWN
                        } else {
                            shape[axis].into()
                        }
                    };
                    ty.shape = Some((0..shape.len()).map(size).collect());
                }
            }
        }
    }
}

impl Block {
    /// Its operations, and those of the blocks within it.
    pub fn all_operations(&self) -> Vec<&Operation> {
        let bodies = self.operations.iter().flat_map(|own| &own.bodies);
        let nested = bodies.flat_map(Block::all_operations);
        self.operations.iter().chain(nested).collect()
    }

    /// The variables that it writes, its own included.
    pub fn writes(&self) -> BTreeSet<&str> {
        let own = self
            .operations
            .iter()
            .flat_map(|operation| operation.outputs.values().flatten())
            .map(String::as_str);
        let nested = self
            .operations
            .iter()
            .flat_map(|operation| &operation.bodies)
            .flat_map(Block::outer_writes);
        own.chain(nested).collect()
    }

    /// The variables of the blocks around it that it writes.
    pub fn outer_writes(&self) -> BTreeSet<&str> {
        self.writes()
            .into_iter()
            .filter(|name| !self.locals.contains(*name))
            .collect()
    }
}

impl Operation {
    /// Whether it gives one of the model's inputs.
    pub fn is_input(&self) -> bool {
        matches!(&*self.operator, "feed" | "data")
    }

    /// The name that a caller sees for the variable of an input or an output.
    pub fn port_name<'p>(&'p self, variable: &'p str) -> &'p str {
        match self.attributes.get("name") {
            Some(Attribute::Text(name)) => name,
            _ => variable,
        }
    }

    pub fn input(&self, slot: &str) -> &[String] {
        self.inputs.get(slot).map_or(&[], Vec::as_slice)
    }

    pub fn output(&self, slot: &str) -> &[String] {
        self.outputs.get(slot).map_or(&[], Vec::as_slice)
    }

    /// The steps of an input that is a weight and was stored as integers.
    pub fn steps_of(&self, weight: &str) -> Option<&[f64]> {
        match self.attributes.get(&format!("{weight}{WEIGHT_STEPS}"))? {
            Attribute::Floats(steps) => Some(steps),
            _ => None,
        }
    }

    /// Says that a fault lies here, unless it already names an operation of a nested block.
    pub fn blame(&self, error: ReadError) -> ReadError {
        let ReadError::Refused(cause) = error else {
            return error;
        };
        let mut line = OpDesc::new(&self.operator);
        line.inputs = self.inputs.clone();
        line.outputs = self.outputs.clone();
        ReadError::Operation {
            operation: line.to_string(),
            cause,
        }
    }
}
