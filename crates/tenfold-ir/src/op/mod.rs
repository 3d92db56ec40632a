//! Operators, and the macro that turns their table into code.

mod attribute;
mod choices;
mod class;
mod families;
mod properties;
mod table;
mod window;

use std::collections::BTreeMap;

pub use attribute::Attribute;
pub use choices::*;
pub(crate) use class::Class;
pub use families::{BinaryOp, CompareOp, UnaryOp};
pub use properties::{Category, Property};
pub use table::Op;
pub use window::Window;

/// An operator's entry in the table.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OpDef {
    /// Its name in the text form.
    pub name: &'static str,
    /// What it computes.
    pub doc: &'static str,
    /// The names of its inputs. `name?` may be absent, and a last `name*` stands for any number.
    pub inputs: &'static [&'static str],
    /// The names of its outputs, marked likewise. Optional ones can only be left off the end.
    pub outputs: &'static [&'static str],
    /// The names of its nested bodies, marked likewise.
    pub bodies: &'static [&'static str],
    /// The kind of work that it does. [`Op::category`] also knows the members of a family.
    pub category: Category,
    /// What holds of it, whatever its attributes are. [`Op::has`] also knows the members of a family.
    pub properties: &'static [Property],
}

macro_rules! operators {
    ($(
        $(#[doc = $doc:literal])*
        $variant:ident $name:literal
        ($($input:literal),*) -> ($($output:literal),*) $(bodies($($body:literal),*))?
        [$category:ident $(; $($property:ident),+)?]
        $({ $($field:ident: $ty:ty $(= $default:expr)?),* $(,)? })?;
    )*) => {
        /// What a node computes. An axis may be negative, and then counts from the end.
        #[derive(Clone, Debug, PartialEq)]
        #[allow(missing_docs, reason = "an operator's text describes its fields")]
        pub enum Op {
            $(
                $(#[doc = $doc])*
                #[doc = concat!("\n\n`(", $(" ", $input,)* " ) -> (", $(" ", $output,)* " )`")]
                $variant $({ $($field: $ty,)* })?,
            )*
        }

        /// Numbers the lines of the table.
        enum Line { $($variant,)* }

        impl Op {
            /// The operator table.
            pub const TABLE: &[OpDef] = &[$(OpDef {
                name: $name,
                doc: concat!($($doc,)*),
                inputs: &[$($input),*],
                outputs: &[$($output),*],
                bodies: &[$($($body),*)?],
                category: Category::$category,
                properties: &[$($(Property::$property),+)?],
            },)*];

            /// This operator's entry in the table.
            pub fn def(&self) -> &'static OpDef {
                &Op::TABLE[match self { $(Op::$variant { .. } => Line::$variant as usize,)* }]
            }

            /// The fields that differ from their defaults, in the table's order.
            pub fn attributes(&self) -> Vec<(&'static str, Attribute)> {
                let mut attributes = Vec::new();
                match self {
                    $(Op::$variant { $($($field,)*)? } => {$($(
                        let default: Option<$ty> = None$(.or(Some($default)))?;
                        let value = $field.to_attribute();
                        if default.is_none_or(|default| default.to_attribute() != value) {
                            attributes.push((stringify!($field), value));
                        }
                    )*)?})*
                }
                attributes
            }

            /// The operator with this name in the table and these attributes, or what is wrong with them.
            pub(crate) fn from_attributes(name: &str, mut given: BTreeMap<String, Attribute>) -> Result<Op, String> {
                let op = match name {
                    $($name => Op::$variant $({$(
                        $field: take_field(&mut given, stringify!($field), None$(.or(Some($default)))?)?,
                    )*})?,)*
                    _ => return Err(format!("there is no operator {name:?}")),
                };
                match given.keys().next() {
                    Some(unknown) => Err(format!("{name} has no attribute {unknown:?}")),
                    None => Ok(op),
                }
            }
        }
    };
}

use operators;

impl Op {
    /// The operator that has this word and these attributes in the text form, or what is wrong with them. The word of
    /// a family's member stands for the family and its `kind`.
    pub fn named(word: &str, mut attributes: BTreeMap<String, Attribute>) -> Result<Op, String> {
        let families = [
            ("unary", UnaryOp::from_name(word).is_some()),
            ("binary", BinaryOp::from_name(word).is_some()),
            ("compare", CompareOp::from_name(word).is_some()),
            ("reduce", ReduceOp::from_name(word).is_some()),
            ("arg_reduce", ArgOp::from_name(word).is_some()),
        ];
        let Some((family, _)) = families.into_iter().find(|(_, is_member)| *is_member) else {
            return Op::from_attributes(word, attributes);
        };
        match attributes.insert("kind".into(), Attribute::Word(word.into())) {
            Some(_) => Err(format!("{word} has no attribute \"kind\"")),
            None => Op::from_attributes(family, attributes),
        }
    }

    /// The attribute in which a reader says why it left opaque an operator that it knows. It is not written back.
    pub const VARIANT_KEY: &str = "unsupported_variant";

    /// That reason, where the node may be a supported one that only follows another opaque node.
    pub const UNTYPED_VARIANT: &str = "on an operand whose type, rank or size is not known";

    /// What sets an opaque node apart from the supported ones of its name, such as `with a mask of rank 4`.
    pub fn unsupported_variant(&self) -> Option<&str> {
        let Op::Opaque { attributes, .. } = self else {
            return None;
        };
        match attributes.get(Op::VARIANT_KEY)? {
            Attribute::Text(variant) => Some(variant),
            _ => None,
        }
    }

    /// Short for `Op::Unary { kind }`.
    pub fn unary(kind: UnaryOp) -> Op {
        Op::Unary { kind }
    }

    /// Short for `Op::Binary { kind }`.
    pub fn binary(kind: BinaryOp) -> Op {
        Op::Binary { kind }
    }

    /// Short for `Op::Compare { kind }`.
    pub fn compare(kind: CompareOp) -> Op {
        Op::Compare { kind }
    }

    /// The name to show: `add` rather than `binary`, and the source's own name for a composite or opaque operator.
    pub fn name(&self) -> &str {
        match self {
            Op::Unary { kind } => kind.name(),
            Op::Binary { kind } => kind.name(),
            Op::Compare { kind } => kind.name(),
            Op::Reduce { kind, .. } => kind.name(),
            Op::ArgReduce { kind, .. } => kind.name(),
            Op::Composite { name, .. } | Op::Opaque { name, .. } => name,
            _ => self.def().name,
        }
    }
}
