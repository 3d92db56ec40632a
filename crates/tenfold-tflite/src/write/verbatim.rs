//! The operators that the reader kept whole, which are written back as they were.

use tenfold_ir::{Attribute, Op};

use super::draft::{Blocks, Draft, Id, Options, Step};
use super::site::Site;
use super::{Result, inexpressible, state};
use crate::Dialect;
use crate::file::{Builtin, Level, Sparsity};
use crate::read::blocks::{BLOCK_SIZE, SCALES_OPERAND, WEIGHTS};
use crate::read::{REDUCER, VARIABLE};

const BUILTIN_DOMAIN: &str = "tflite";
const CUSTOM_DOMAIN: &str = "tflite.custom";

/// Circle's code for dense weights in blocks of 16 rows.
const SHUFFLED_FLOATS: Attribute = Attribute::Int(127);

/// A builtin operator without options, for an expansion that needs one which the graph lacks.
pub fn builtin(name: &str) -> Op {
    Op::Opaque {
        domain: BUILTIN_DOMAIN.into(),
        name: name.into(),
        attributes: Options::new(),
    }
}

/// Whether a composite or opaque operator is one of the dialect's.
pub fn is_native(op: &Op, dialect: Dialect) -> bool {
    let (Op::Composite {
        domain,
        name,
        attributes,
    }
    | Op::Opaque {
        domain,
        name,
        attributes,
    }) = op
    else {
        return false;
    };
    let is_shared = |builtin: &Builtin| {
        builtin.code >= 0 && attributes.get("weights_format") != Some(&SHUFFLED_FLOATS)
    };
    let is_known = Builtin::named(name)
        .is_some_and(|builtin| dialect == Dialect::Circle || is_shared(builtin));
    domain == CUSTOM_DOMAIN || (domain == BUILTIN_DOMAIN && is_known)
}

pub fn write(site: &mut Site<'_>, has_effect: bool) -> Result<Vec<Id>> {
    let op = site.node.op();
    let (
        true,
        Op::Composite {
            domain,
            name,
            attributes,
        }
        | Op::Opaque {
            domain,
            name,
            attributes,
        },
    ) = (is_native(op, site.dialect), op)
    else {
        inexpressible!("{} has no such operator", site.dialect);
    };
    if attributes
        .keys()
        .any(|option| option.ends_with("subgraph_index") && !attributes.contains_key(REDUCER))
    {
        inexpressible!("tenfold does not keep the subgraphs of this operator");
    }
    let is_custom = domain == CUSTOM_DOMAIN;
    let inputs = site.operands.clone();
    let mut types = site.result_types();
    let mut step = Step {
        is_custom,
        inputs,
        has_effect,
        ..Step::new(name, &[], attributes.clone())
    };
    if attributes.contains_key("table_id") && step.inputs.first() == Some(&None) {
        let mut described = attributes.clone();
        described.remove("version");
        step.inputs[0] = Some(state::table(site.draft, &described));
    }
    if let (Some(Attribute::Text(variable)), false) = (attributes.get(VARIABLE), is_custom) {
        step.inputs = vec![Some(state::handle(site.draft, variable))];
    }
    if attributes.contains_key("levels") && !is_custom {
        let (Some(sparsity), Some(values)) = (sparsity(attributes), site.constant(0)) else {
            inexpressible!("it does not describe a sparse constant");
        };
        let stored = site.draft.constant(values.clone());
        let name = site.draft.slots[site.input(0)?.0].name.clone();
        let ty = site.result().clone();
        let slot = &mut site.draft.slots[stored.0];
        slot.name = name;
        slot.ty = ty;
        slot.sparsity = Some(sparsity);
        step.inputs = vec![Some(stored)];
    }

    if !is_custom {
        attach_blocks(site.draft, &mut step)?;
    }

    // The last results are the new values of the operands that the operator changes in place.
    let places = attributes
        .get("states")
        .and_then(integers)
        .unwrap_or_default();
    let states = places
        .into_iter()
        .map(|place| site.input(place as usize))
        .collect::<Result<Vec<_>>>()?;
    types.truncate(types.len().saturating_sub(states.len()));
    step.has_effect |= !states.is_empty();
    Ok([site.draft.push(step, types), states].concat())
}

/// Makes the operands that quantize a step's weights in blocks a part of those weights, as the file has them.
fn attach_blocks(draft: &mut Draft, step: &mut Step) -> Result<()> {
    let number = |name| match step.options.get(name) {
        Some(&Attribute::Int(number)) => usize::try_from(number).ok(),
        _ => None,
    };
    let (Some(size), Some(first)) = (number(BLOCK_SIZE), number(SCALES_OPERAND)) else {
        return Ok(());
    };
    let constant = |place: usize| (*step.inputs.get(place)?).filter(|&id| draft.data(id).is_some());
    let (Some(weights), Some(scales)) = (constant(WEIGHTS), constant(first)) else {
        inexpressible!("weights in blocks and their scales must be constants");
    };
    // Another operator may read the same integers with other scales.
    let mut own = draft.slots[weights.0].clone();
    own.blocks = Some(Blocks {
        scales,
        zero_points: constant(first + 1),
        size,
    });
    step.inputs[WEIGHTS] = Some(Id(draft.slots.len()));
    draft.slots.push(own);
    let has_bias = step.name == "FULLY_CONNECTED";
    step.inputs.truncate(WEIGHTS + 1 + usize::from(has_bias));
    Ok(())
}

fn integers(list: &Attribute) -> Option<Vec<i32>> {
    let integer = |item: &Attribute| {
        if let Attribute::Int(own) = *item {
            own.try_into().ok()
        } else {
            None
        }
    };
    match list {
        Attribute::List(items) => items.iter().map(integer).collect(),
        Attribute::Tensor(tensor) => Some(tensor.as_slice::<i32>().ok()?.to_vec()),
        _ => None,
    }
}

fn sparsity(attributes: &Options) -> Option<Sparsity> {
    let level = |level: &Attribute| match level {
        &Attribute::Int(size) => Some(Level::Dense(size.try_into().ok()?)),
        Attribute::List(lists) => Some(Level::Compressed {
            segments: integers(lists.first()?)?,
            indices: integers(lists.get(1)?)?,
        }),
        _ => None,
    };
    let Attribute::List(levels) = attributes.get("levels")? else {
        return None;
    };
    Some(Sparsity {
        traversal_order: integers(attributes.get("traversal_order")?)?,
        block_map: integers(attributes.get("block_map")?)?,
        levels: levels.iter().map(level).collect::<Option<_>>()?,
    })
}

/// Takes away each `DENSIFY` that the reader put before a dense layer.
pub fn read_sparse_weights_directly(draft: &mut Draft) {
    for index in 0..draft.steps.len() {
        let step = &draft.steps[index];
        let weights = step
            .inputs
            .get(1)
            .copied()
            .flatten()
            .filter(|_| step.name == "FULLY_CONNECTED");
        if let Some((densify, stored)) =
            weights.and_then(|weights| draft.source(weights, &["DENSIFY"]))
            && densify.options.get("implicit") == Some(&Attribute::Bool(true))
        {
            draft.steps[index].inputs[1] = Some(stored);
        }
    }
}
