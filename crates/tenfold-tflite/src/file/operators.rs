//! Operators as a file holds them.

use std::collections::BTreeMap;

use tenfold_ir::Attribute;

use super::schema::BUILTINS;
use super::slots;

/// The code under which a file lists a custom operator.
pub const CUSTOM_CODE: i32 = 32;

/// Options by the names of their fields. Parsed ones hold every scalar field, and the others only if the file does.
pub type Options = BTreeMap<String, Attribute>;

#[derive(Clone, Debug)]
pub struct Operator {
    pub code: Code,
    pub version: i32,
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    pub intermediates: Vec<usize>,
    pub options: Options,
    pub custom_options: Vec<u8>,
}

impl Operator {
    pub fn new(
        code: Code,
        inputs: Vec<Option<usize>>,
        outputs: Vec<usize>,
        options: Options,
    ) -> Operator {
        Operator {
            code,
            version: 1,
            inputs,
            outputs,
            intermediates: Vec::new(),
            options,
            custom_options: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    Builtin(&'static Builtin),
    Custom(String),
}

impl Code {
    pub fn builtin_name(&self) -> Option<&'static str> {
        match self {
            Code::Builtin(builtin) => Some(builtin.name),
            Code::Custom(_) => None,
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Code::Builtin(builtin) => builtin.name,
            Code::Custom(name) => name,
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Builtin {
    /// Negative for Circle's own operators.
    pub code: i32,
    pub name: &'static str,
    pub options: Option<&'static OptionTable>,
}

impl Builtin {
    pub fn with_code(code: i32) -> Option<&'static Builtin> {
        BUILTINS.iter().find(|builtin| builtin.code == code)
    }

    pub fn named(name: &str) -> Option<&'static Builtin> {
        BUILTINS.iter().find(|builtin| builtin.name == name)
    }
}

#[derive(Debug, PartialEq)]
pub struct OptionTable {
    pub tag: u8,
    /// Whether it lies in the operator's slots 11 and 12, rather than 3 and 4.
    pub in_second_union: bool,
    pub fields: &'static [Field],
}

#[derive(Debug, PartialEq)]
pub struct Field {
    pub slot: usize,
    pub name: &'static str,
    pub kind: FieldKind,
    pub default: i64,
}

/// How a field is stored. Integers are `Attribute::Int`, and the plural kinds are `Attribute::List`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Bool,
    I8,
    I32,
    I64,
    F32,
    Text,
    Bytes,
    Bools,
    I32s,
    I64s,
    F32s,
}

impl OptionTable {
    /// The slot of an operator that holds this table's tag.
    pub(super) fn union_slot(&self) -> usize {
        if self.in_second_union {
            slots::operator::SECOND_OPTIONS
        } else {
            slots::operator::OPTIONS
        }
    }
}
