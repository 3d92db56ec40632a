//! A whole file as plain structs. Every index in a parsed file is in range, but for those inside options.

pub mod archive;

mod flatbuffer;
pub mod flexbuffer;
mod layout;
mod operators;
mod parse;
mod schema;
mod serialize;
mod slots;
mod tables;

pub use layout::Layout;
pub use operators::*;
pub use parse::parse;
pub use schema::BUILTINS;
pub use tables::MAX_FLATBUFFER_BYTES;

use tenfold_tensor::{DType, FileBytes};

/// The two formats, which share a layout and most operators.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// TensorFlow Lite's, which is also LiteRT's.
    #[default]
    Tflite,
    /// That of Samsung's ONE compiler.
    Circle,
}

impl Dialect {
    /// The format of a file that starts with these bytes.
    pub fn of(bytes: &[u8]) -> Option<Dialect> {
        [Dialect::Tflite, Dialect::Circle]
            .into_iter()
            .find(|dialect| bytes.get(4..8) == Some(dialect.identifier().as_bytes()))
    }

    pub(crate) fn identifier(self) -> &'static str {
        match self {
            Dialect::Tflite => "TFL3",
            Dialect::Circle => "CIR0",
        }
    }

    /// That of blockwise quantization, in the union of a quantization's details.
    fn blocks_tag(self) -> u8 {
        match self {
            Dialect::Tflite => 2,
            Dialect::Circle => 3,
        }
    }

    /// The version of the schema that a file states.
    fn schema_version(self) -> u32 {
        match self {
            Dialect::Tflite => 3,
            Dialect::Circle => 0,
        }
    }
}

impl std::fmt::Display for Dialect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Dialect::Tflite {
            "TFLite"
        } else {
            "Circle"
        })
    }
}

/// Whether these bytes start a TFLite or Circle file.
pub fn recognizes(bytes: &[u8]) -> bool {
    Dialect::of(bytes).is_some()
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub dialect: Dialect,
    pub description: String,
    pub subgraphs: Vec<Subgraph>,
    /// The first is empty.
    pub buffers: Vec<FileBytes>,
    /// Each entry's name and buffer.
    pub metadata: Vec<(String, usize)>,
    /// Each signature, whose indices name tensors here, and its subgraph.
    pub signatures: Vec<(Signature, usize)>,
    /// The zip that ends the file, with offsets that count from its own start. It is empty if there is none.
    pub archive: Vec<u8>,
}

/// The names under which callers know an entry point and its inputs and outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signature {
    /// The entry point's name.
    pub key: String,
    /// Each input's name in the signature, and its position among the function's inputs.
    pub inputs: Vec<(String, usize)>,
    /// Each output's name in the signature, and its position among the function's outputs.
    pub outputs: Vec<(String, usize)>,
}

#[derive(Clone, Debug, Default)]
pub struct Subgraph {
    pub name: String,
    pub tensors: Vec<Tensor>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator>,
}

#[derive(Clone, Debug, Default)]
pub struct Tensor {
    pub name: String,
    pub element: Element,
    pub shape: Vec<i32>,
    /// The shape with -1 for sizes that may change, or nothing.
    pub shape_signature: Vec<i32>,
    pub has_rank: bool,
    pub buffer: usize,
    pub quantization: Option<tenfold_ir::Quantization>,
    pub blocks: Option<Blocks>,
    pub ranges: Option<Ranges>,
    pub sparsity: Option<Sparsity>,
    pub is_variable: bool,
}

/// The quantization of a matrix with a scale for each block of a row. Its parameters are tensors of the same subgraph.
#[derive(Clone, Debug)]
pub struct Blocks {
    pub scales: usize,
    pub zero_points: Option<usize>,
    /// It is not 0.
    pub size: usize,
}

/// The least and the greatest value that a calibration saw, in the whole tensor or in each slice along an axis. No
/// runtime reads them, but a quantizer does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranges {
    pub min: Vec<f32>,
    pub max: Vec<f32>,
    pub axis: usize,
}

/// What a tensor holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Data(DType),
    Resource,
    Variant,
}

impl Default for Element {
    fn default() -> Self {
        Element::Data(DType::F32)
    }
}

impl Element {
    const SHARED: [Element; 19] = {
        use {DType::*, Element::*};
        #[rustfmt::skip]
        let by_code = [
            Data(F32), Data(F16), Data(I32), Data(U8), Data(I64), Data(String), Data(Bool), Data(I16), Data(C64),
            Data(I8), Data(F64), Data(C128), Data(U64), Resource, Variant, Data(U32), Data(U16), Data(I4), Data(BF16),
        ];
        by_code
    };

    pub fn from_code(code: i64, dialect: Dialect) -> Option<Element> {
        match (code, dialect) {
            (19, Dialect::Tflite) => Some(Element::Data(DType::I2)),
            (20, Dialect::Tflite) | (-1, Dialect::Circle) => Some(Element::Data(DType::U4)),
            _ => Element::SHARED.get(usize::try_from(code).ok()?).copied(),
        }
    }

    pub fn code(self, dialect: Dialect) -> Option<i8> {
        (-1..=20).find(|&code| Element::from_code(code.into(), dialect) == Some(self))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sparsity {
    pub traversal_order: Vec<i32>,
    pub block_map: Vec<i32>,
    /// In the order of traversal.
    pub levels: Vec<Level>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Level {
    Dense(i32),
    Compressed {
        segments: Vec<i32>,
        indices: Vec<i32>,
    },
}
