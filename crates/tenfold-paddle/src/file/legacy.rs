//! From a `.pdmodel` to a program.

use std::collections::{BTreeSet, HashMap};

use prost::Message;
use tenfold_ir::Type;

use super::elements::{array_type, dtype_of_code, tensor_type};
use super::proto;
use crate::Result;
use crate::error::refuse;
use crate::operators::is_quantizer;
use crate::program::{Attribute, Block, Dialect, MAX_DEPTH, Operation, Program, Slots};

const DENSE_TENSOR: i32 = 7;
const TENSOR_ARRAY: i32 = 13;

/// Outputs that only training writes or reads. Some of them name the operation's own weights.
const TRAINING_OUTPUTS: [&str; 11] = [
    "MeanOut",
    "VarianceOut",
    "SavedMean",
    "SavedVariance",
    "ReserveSpace",
    "XShape",
    "DropoutState",
    "InnerCache",
    "OutAccum",
    "OutState",
    "OutScales",
];

pub fn parse(bytes: &[u8]) -> Result<Program> {
    let message = match proto::Program::decode(bytes) {
        Ok(message) => message,
        Err(cause) => refuse!("this .pdmodel is damaged: {cause}"),
    };
    let blocks = message.blocks.into_iter().map(Some).collect();
    let mut parser = Parser {
        blocks,
        types: HashMap::new(),
        weights: BTreeSet::new(),
    };
    let root = parser.block(0, 0)?;
    let version = message.version.map_or(0, |version| version.number);
    Ok(Program {
        dialect: Dialect::Legacy,
        version,
        root,
        types: parser.types,
        weights: parser.weights,
    })
}

struct Parser {
    /// Each is taken by the one operation that runs it.
    blocks: Vec<Option<proto::Block>>,
    types: HashMap<String, Vec<Type>>,
    weights: BTreeSet<String>,
}

impl Parser {
    fn block(&mut self, index: i32, depth: usize) -> Result<Block> {
        if depth > MAX_DEPTH {
            refuse!("blocks are nested more than {MAX_DEPTH} deep");
        }
        let Some(message) = usize::try_from(index)
            .ok()
            .and_then(|index| self.blocks.get_mut(index)?.take())
        else {
            refuse!("block {index} does not exist, or is run from two places");
        };
        let mut block = Block::default();
        for proto::Variable {
            name,
            ty,
            is_persistable,
        } in message.variables
        {
            let ty = ty.unwrap_or_default();
            let tensor = ty.dense.or(ty.array).and_then(|dense| dense.tensor);
            let dtype = tensor
                .as_ref()
                .and_then(|tensor| dtype_of_code(tensor.dtype));
            let declared = match ty.kind {
                DENSE_TENSOR => tensor_type(dtype, &tensor.unwrap_or_default().sizes),
                TENSOR_ARRAY => array_type(dtype),
                _ => Type::Unknown,
            };
            if is_persistable && ty.kind == DENSE_TENSOR {
                self.weights.insert(name.clone());
            } else {
                block.locals.insert(name.clone());
            }
            self.types.entry(name).or_insert(vec![declared]);
        }
        for operation in message.operations {
            block.operations.push(self.operation(operation, depth)?);
        }
        Ok(block)
    }

    fn operation(&mut self, message: proto::Operation, depth: usize) -> Result<Operation> {
        let inputs = slots(message.inputs);
        let mut outputs = slots(message.outputs);
        outputs.retain(|slot, _| !TRAINING_OUTPUTS.contains(&slot.as_str()));
        let mut operation = Operation {
            operator: message.operator,
            inputs,
            outputs,
            ..Operation::default()
        };
        // It changes its output, and so reads it.
        if operation.operator == "write_to_array" {
            operation
                .inputs
                .insert("Array".into(), operation.output("Out").to_vec());
        }
        for attribute in message.attributes {
            match attribute.kind {
                8 => operation
                    .bodies
                    .push(self.block(attribute.block, depth + 1)?),
                // An attribute that names variables is an input in all but its place.
                13 => drop(
                    operation
                        .inputs
                        .insert(attribute.name, vec![attribute.variable]),
                ),
                14 if !attribute.variables.is_empty() => {
                    drop(operation.inputs.insert(attribute.name, attribute.variables))
                }
                _ => drop(
                    operation
                        .attributes
                        .insert(attribute.name.clone(), value(attribute)),
                ),
            }
        }
        keep_stored_scale(&mut operation);
        Ok(operation)
    }
}

/// Outside of training, most quantizers leave the weight that their `OutScale` names as it is. One of them reads it.
fn keep_stored_scale(operation: &mut Operation) {
    let is_test = operation.attributes.get("is_test") == Some(&Attribute::Integers(vec![1]));
    let is_read = match operation.operator.as_str() {
        "fake_channel_wise_quantize_abs_max" if is_test => true,
        "fake_channel_wise_quantize_abs_max"
        | "fake_channel_wise_quantize_dequantize_abs_max"
        | "fake_quantize_abs_max"
        | "fake_quantize_dequantize_abs_max" => return,
        name if is_quantizer(name) => false,
        _ => return,
    };
    if let Some(names) = operation.outputs.remove("OutScale").filter(|_| is_read) {
        operation.inputs.insert("InScale".into(), names);
    }
}

fn slots(slots: Vec<proto::Slot>) -> Slots {
    slots
        .into_iter()
        .filter(|slot| !slot.variables.is_empty())
        .map(|slot| (slot.name, slot.variables))
        .collect()
}

fn value(attribute: proto::Attribute) -> Attribute {
    match attribute.kind {
        0 => Attribute::Integers(vec![attribute.int.into()]),
        1 => Attribute::Floats(vec![attribute.float.into()]),
        2 => String::from_utf8(attribute.text).map_or(Attribute::Other, Attribute::Text),
        3 => Attribute::Integers(attribute.ints.into_iter().map(i64::from).collect()),
        4 => Attribute::Floats(attribute.floats.into_iter().map(f64::from).collect()),
        6 => Attribute::Integers(vec![attribute.flag.into()]),
        7 => Attribute::Integers(attribute.flags.into_iter().map(i64::from).collect()),
        9 => Attribute::Integers(vec![attribute.long]),
        11 => Attribute::Integers(attribute.longs),
        12 => Attribute::Floats(attribute.doubles),
        15 => Attribute::Floats(vec![attribute.double]),
        16 => scalars(attribute.scalar.as_slice()),
        17 => scalars(&attribute.scalars),
        _ => Attribute::Other,
    }
}

fn scalars(scalars: &[proto::Scalar]) -> Attribute {
    let integer = |scalar: &proto::Scalar| scalar.long.or(scalar.flag.map(i64::from));
    let float = |scalar: &proto::Scalar| {
        scalar
            .double
            .or(integer(scalar).map(|integer| integer as f64))
    };
    let integers = scalars
        .iter()
        .map(integer)
        .collect::<Option<_>>()
        .map(Attribute::Integers);
    integers
        .or_else(|| {
            scalars
                .iter()
                .map(float)
                .collect::<Option<_>>()
                .map(Attribute::Floats)
        })
        .unwrap_or(Attribute::Other)
}
