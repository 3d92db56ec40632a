//! Python's values as the attributes of the graph's operators, which have the names of the text form.

use std::collections::BTreeMap;

use tenfold_ir::{Attribute, Op};

use crate::fault::{Fault, Result, fail};
use crate::python::{Machine, Val};

impl Machine {
    pub(super) fn operator(&mut self, name: &str, attributes: &Val) -> Result<Op> {
        let mut fields = self.record(attributes)?;
        // Every other string is one of a fixed set of words.
        if let Some(Attribute::Word(equation)) = fields.remove("equation") {
            fields.insert("equation".into(), Attribute::Text(equation));
        }
        Op::named(name, fields).or_else(|cause| {
            let given = self.repr(attributes)?;
            let cause = format!("{name} with {given} is not supported: {cause}");
            Err(Fault::new("ValueError", cause))
        })
    }

    fn record(&mut self, dict: &Val) -> Result<BTreeMap<String, Attribute>> {
        let entries = self.entries(dict)?;
        let field = |entry: &[Val]| Ok((self.text(&entry[0])?, self.field(&entry[1])?));
        entries.chunks_exact(2).map(field).collect()
    }

    fn field(&mut self, value: &Val) -> Result<Attribute> {
        self.need(value)?;
        self.nested(|machine| {
            Ok(match *value {
                Val::Bool(flag) => Attribute::Bool(flag),
                Val::Int(integer) => Attribute::Int(integer),
                Val::Float(real) => Attribute::Float(real as f32),
                Val::Str(ref word) => Attribute::Word(word.to_string()),
                Val::DType(dtype) => Attribute::Word(dtype.name().into()),
                Val::Dict(_) => Attribute::Record(machine.record(value)?),
                Val::Tuple(_) | Val::List(_) => {
                    let items = machine.iterate(value)?;
                    let size = |item| machine.integer(item).map(Attribute::Int);
                    Attribute::List(items.iter().map(size).collect::<Result<_>>()?)
                }
                Val::Tensor(id) if machine.is_static(id) => {
                    let value = machine.tensors[id.0].value;
                    Attribute::Tensor(machine.statics.known(&machine.graph, value)?)
                }
                _ => fail!(
                    TypeError,
                    "expected a constant, but got a {}",
                    machine.type_name(value)
                ),
            })
        })
    }
}
