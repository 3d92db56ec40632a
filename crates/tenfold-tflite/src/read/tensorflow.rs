//! TensorFlow's operators that a Circle file holds as custom ones. Each becomes the builtin that does the same, as it
//! does in ONE's own optimizer.

use tenfold_ir::Attribute;

use crate::file::flexbuffer::Settings;
use crate::file::{Builtin, Code, Dialect, Model, Operator};

/// A custom operator, its builtin, and for each flag of that the custom option that gives it.
struct Counterpart {
    custom: &'static str,
    builtin: &'static str,
    version: i32,
    flags: &'static [(&'static str, &'static str)],
}

const COUNTERPARTS: &[Counterpart] = &[
    Counterpart {
        custom: "BatchMatMulV2",
        builtin: "BATCH_MATMUL",
        version: 1,
        flags: &[("adj_x", "adj_x"), ("adj_y", "adj_y")],
    },
    Counterpart {
        custom: "MatMul",
        builtin: "BATCH_MATMUL",
        version: 1,
        flags: &[("adj_x", "transpose_a"), ("adj_y", "transpose_b")],
    },
    Counterpart {
        custom: "AddV2",
        builtin: "ADD",
        version: 1,
        flags: &[],
    },
    Counterpart {
        custom: "All",
        builtin: "REDUCE_ALL",
        version: 1,
        flags: &[("keep_dims", "keep_dims")],
    },
    Counterpart {
        custom: "BroadcastTo",
        builtin: "BROADCAST_TO",
        version: 2,
        flags: &[],
    },
];

/// The names of those custom operators.
pub fn names() -> impl Iterator<Item = &'static str> {
    COUNTERPARTS.iter().map(|own| own.custom)
}

pub fn replace_by_builtins(model: &mut Model) {
    if model.dialect != Dialect::Circle {
        return;
    }
    for operator in model
        .subgraphs
        .iter_mut()
        .flat_map(|own| &mut own.operators)
    {
        if let Some(builtin) = as_builtin(operator) {
            *operator = builtin;
        }
    }
}

fn as_builtin(operator: &Operator) -> Option<Operator> {
    let Code::Custom(name) = &operator.code else {
        return None;
    };
    let counterpart = COUNTERPARTS.iter().find(|own| own.custom == name)?;
    let mut builtin = Operator {
        code: Code::Builtin(Builtin::named(counterpart.builtin)?),
        version: counterpart.version,
        custom_options: Vec::new(),
        ..operator.clone()
    };
    for &(flag, option) in counterpart
        .flags
        .iter()
        .filter(|_| !operator.custom_options.is_empty())
    {
        let is_set = Settings::parse(&operator.custom_options).ok()?.flag(option);
        builtin.options.insert(flag.into(), Attribute::Bool(is_set));
    }
    Some(builtin)
}
