//! Variables, recurrent state and hash tables, which the reader tells apart by the names of the module's variables.

use tenfold_ir::{Attribute, Module, Type};

use super::draft::{Draft, Id, Options, Step, option, options};
use super::{Result, inexpressible};
use crate::Dialect;
use crate::file::Element;
use crate::read::COUNTER_PREFIX;

/// Such a variable is a tensor that its operator changes in place.
fn is_in_place(variable: &str) -> bool {
    variable.starts_with("state/")
}

fn effect(
    draft: &mut Draft,
    name: &str,
    inputs: &[Id],
    options: Options,
    results: Option<Type>,
) -> Vec<Id> {
    draft.push(
        Step {
            has_effect: true,
            ..Step::new(name, inputs, options)
        },
        results,
    )
}

/// The tensor that is known by this name in a subgraph, which `make` adds if it is the first to ask.
fn once(draft: &mut Draft, name: &str, make: impl FnOnce(&mut Draft) -> Id) -> Id {
    let id = draft
        .state
        .get(name)
        .copied()
        .unwrap_or_else(|| make(draft));
    draft.state.insert(name.into(), id);
    id
}

pub fn handle(draft: &mut Draft, variable: &str) -> Id {
    let names = variable
        .strip_prefix("resource/")
        .and_then(|names| names.split_once('/'));
    let (container, name) = names.unwrap_or(("", variable));
    let mut names = option(
        "container",
        Attribute::Text(container.replace("%2F", "/").replace("%25", "%")),
    );
    names.extend(option("shared_name", Attribute::Text(name.into())));
    once(draft, variable, |draft| {
        draft.emit("VAR_HANDLE", &[], names, Type::Resource)
    })
}

/// The handle of the table that these options describe.
pub fn table(draft: &mut Draft, options: &Options) -> Id {
    let name = format!("table/{:?}", options.get("table_id"));
    once(draft, &name, |draft| {
        draft.emit("HASHTABLE", &[], options.clone(), Type::Resource)
    })
}

pub fn read(draft: &mut Draft, variable: &str, ty: Type) -> Id {
    if is_in_place(variable) {
        let id = once(draft, variable, |draft| draft.add_slot(ty));
        draft.slots[id.0].is_variable = true;
        return id;
    }
    let handle = handle(draft, variable);
    draft.emit("READ_VARIABLE", &[handle], Options::new(), ty)
}

pub fn assign(value: Id, draft: &mut Draft, variable: &str) -> Result<()> {
    if !is_in_place(variable) {
        let handle = handle(draft, variable);
        effect(
            draft,
            "ASSIGN_VARIABLE",
            &[handle, value],
            Options::new(),
            None,
        );
    } else if draft.state.get(variable) != Some(&value) {
        inexpressible!("only a recurrent operator can change the state {variable:?}");
    }
    Ok(())
}

pub fn call_once(draft: &mut Draft, subgraph: usize) {
    effect(
        draft,
        "CALL_ONCE",
        &[],
        options([("init_subgraph_index", subgraph as i64)]),
        None,
    );
}

/// The subgraph that gives variables and tables their first values, if any has one.
pub fn initializer(module: &Module) -> Result<Option<Draft>> {
    let mut draft = Draft {
        name: "initialize".into(),
        ..Draft::default()
    };
    for variable in module
        .variables
        .iter()
        .filter(|own| !is_in_place(&own.name) && !own.name.starts_with(COUNTER_PREFIX))
    {
        let Some(initial) = &variable.initial else {
            continue;
        };
        let Some((id, part)) = variable
            .name
            .strip_prefix("table/")
            .and_then(|name| name.split_once('/'))
        else {
            let value = draft.constant(initial.clone());
            if let (Type::Tensor(own), Some(declared)) =
                (&mut draft.slots[value.0].ty, variable.ty.as_tensor())
            {
                own.quantization = declared.quantization.clone();
            }
            assign(value, &mut draft, &variable.name)?;
            continue;
        };
        if part != "keys" || initial.is_empty() {
            continue;
        }
        let name = format!("table/{id}/values");
        let values = module
            .variables
            .iter()
            .find(|other| other.name == name)
            .and_then(|other| other.initial.as_ref());
        let (Ok(id), Some(values)) = (id.parse(), values) else {
            inexpressible!("{:?} is no table", variable.name)
        };
        let code = |dtype| {
            Element::Data(dtype)
                .code(Dialect::Tflite)
                .map_or(0, i64::from)
        };
        let described = [
            ("table_id", id),
            ("key_dtype", code(initial.dtype())),
            ("value_dtype", code(values.dtype())),
        ];
        let table = table(&mut draft, &options(described));
        let inputs = [
            table,
            draft.constant(initial.clone()),
            draft.constant(values.clone()),
        ];
        effect(
            &mut draft,
            "HASHTABLE_IMPORT",
            &inputs,
            Options::new(),
            None,
        );
    }
    Ok(Some(draft).filter(|draft| !draft.steps.is_empty()))
}
