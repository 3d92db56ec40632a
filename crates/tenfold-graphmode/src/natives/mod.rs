//! What the library cannot say in Python. It calls these as `native.name(…)`.

mod attributes;
mod operators;
mod tensors;

use tenfold_ir::DType;

use crate::fault::{Fault, Result, fail};
use crate::python::{Arguments, HIDDEN, Items, Machine, Place, Val};

impl Machine {
    pub fn native(&mut self, name: &str, all: Arguments) -> Result {
        let arguments = &all.positional[..];
        Ok(match (name, arguments) {
            ("op", [Val::Str(op), operands, count @ ..]) => {
                self.apply(op, operands, count.first(), all.keywords)?
            }
            ("node_count", []) => Val::Int(self.graph.node_bound() as i64),
            ("isinstance", [value, classes]) => {
                Val::Bool(self.is_instance(value, classes, self.is_called_by_graph_code())?)
            }
            ("issubclass", [Val::Class(class), Val::Class(base)]) => {
                Val::Bool(self.is_subclass(*class, *base))
            }
            ("type", [value]) => Val::Class(self.visible_class(value)?),
            ("missing", [Val::Str(what)]) => self.missing(&Fault::unsupported(what)),
            ("is_missing", [value]) => Val::Bool(value.is_missing()),
            ("need", [value]) => self.need(value).map(|()| value.clone())?,
            ("plain", [value]) => self.plain(value),
            ("module", [Val::Str(name)]) => self.loaded_module(name),
            ("globals", []) => self.program_module(),
            ("eval", [Val::Str(text)]) => self.evaluate_text(text)?,
            ("signature", [Val::Function(id)]) => self.signature(*id)?,
            ("is_method", [value]) => Val::Bool(matches!(value, Val::Method(_))),
            ("is_compiling", []) => Val::Bool(self.is_compiling),
            ("as_python", [function]) => {
                let was_compiling = std::mem::take(&mut self.is_compiling);
                let first_new = self.tensors.len();
                let result = self.call_with(function, Vec::new());
                self.is_compiling = was_compiling;
                for slot in &mut self.tensors[first_new..] {
                    slot.outlives_run = !was_compiling;
                }
                result?
            }
            ("register", [Val::Str(name), class]) => {
                self.set_name(HIDDEN, &**name, class.clone());
                Val::None
            }

            ("new", [Val::Class(class)]) => {
                self.spend(8)?;
                Val::Object(self.new_scope(None), *class)
            }
            ("is_object", [value]) => Val::Bool(matches!(value, Val::Object(..))),
            ("attributes", [owner]) => {
                let names = self
                    .attribute_scope(owner)
                    .map(|scope| self.own_names(scope))?;
                self.allocate(names.len() * 4)?;
                Val::list(
                    names
                        .into_iter()
                        .map(|(name, value)| Val::tuple(vec![Val::str(&name), value]))
                        .collect(),
                )
            }
            ("super", [Val::Class(class), receiver]) => {
                Val::Super(*class, Items::new(vec![receiver.clone()]))
            }
            ("bind", [_, _]) => Val::Method(Items::new(arguments.to_vec())),
            ("find_attribute", [owner, Val::Str(name)]) => {
                self.spend(name.len() / 16)?;
                Val::tuple(self.find_attribute(owner, name)?.into_iter().collect())
            }
            ("getattr", [owner, Val::Str(name)]) => self.attribute(owner, name)?,
            ("setattr", [owner, Val::Str(name), value]) => {
                self.spend(name.len() / 16)?;
                self.set_attribute(owner, name, value.clone())
                    .map(|()| Val::None)?
            }
            ("store", [owner, Val::Str(name), value @ ..]) => {
                let scope = self.attribute_scope(owner)?;
                self.write(Place::Name(scope, (&**name).into()), value.first().cloned());
                Val::None
            }

            ("len", [value]) => self.length(value)?,
            ("truth", [value]) => self.truth(value).map(|condition| self.flag(condition))?,
            ("list", [iterable]) => Val::list(self.iterate(iterable)?),
            ("tuple", [iterable]) => Val::tuple(self.iterate(iterable)?),
            ("set", [iterable]) => self
                .iterate(iterable)
                .and_then(|members| self.new_set(members))?,
            ("parts", [container]) => Val::list(
                self.copy(container)?
                    .parts()
                    .map(Items::to_vec)
                    .unwrap_or_default(),
            ),
            ("slice", [_, _, _]) => Val::Slice(Items::new(arguments.to_vec())),
            ("push", [Val::List(items) | Val::Set(items), item]) => {
                if items.len() >= crate::limits::ITEMS {
                    self.allocate(items.len() + 1)?;
                }
                items.edit().push(item.clone());
                Val::None
            }
            ("remove_key", [container @ (Val::Dict(entries) | Val::Set(entries)), key]) => {
                let stride = if matches!(container, Val::Dict(_)) {
                    2
                } else {
                    1
                };
                let position = self
                    .search(entries, stride, key)?
                    .filter(|position| position + stride <= entries.len());
                Val::Bool(
                    position
                        .map(|position| drop(entries.edit().drain(position..position + stride)))
                        .is_some(),
                )
            }
            ("range", [start, stop, step]) => {
                let start = self.integer(start)?;
                let stop = self.integer(stop)?;
                let step = self.integer(step)?;
                Val::tuple(
                    self.range(start, stop, step)?
                        .into_iter()
                        .map(Val::Int)
                        .collect(),
                )
            }

            ("str", [value]) => Val::str(&self.text(value)?),
            ("repr", [value]) => Val::str(&self.repr(value)?),
            ("lower", [Val::Str(text)]) => self.new_string(&text.to_lowercase())?,
            ("upper", [Val::Str(text)]) => self.new_string(&text.to_uppercase())?,
            ("split", [Val::Str(text), Val::Str(separator)]) => {
                self.allocate(text.len())?;
                Val::list(text.split(&**separator).map(Val::str).collect())
            }
            ("decimal", [number, Val::Int(decimals), Val::Bool(has_exponent)]) => self
                .real(number)
                .and_then(|number| self.decimal_text(number, *decimals, *has_exponent))?,
            ("int", [value]) => Val::Int(self.truncated(value)?),
            ("float", [Val::Str(text)]) => {
                match self.spend(text.len() / 16).map(|()| text.trim().parse())? {
                    Ok(number) => Val::Float(number),
                    Err(_) => fail!(ValueError, "could not convert string to float: '{text}'"),
                }
            }
            ("float", [value]) => Val::Float(self.real(value)?),
            ("math", [Val::Str(function), number]) => {
                Val::Float(math(function, self.real(number)?)?)
            }
            ("dtype", [Val::Str(name)]) => DType::from_name(name).map_or(Val::None, Val::DType),
            _ => return self.tensor_native(name, arguments),
        })
    }

    fn truncated(&mut self, value: &Val) -> Result<i64> {
        match self.number(value)? {
            Val::Float(number) if number.abs() < i64::MAX as f64 => Ok(number as i64),
            Val::Float(number) => fail!(
                OverflowError,
                "cannot convert {number} to an integer of 64 bits"
            ),
            Val::Str(text) => match self.spend(text.len() / 16).map(|()| text.trim().parse())? {
                Ok(number) => Ok(number),
                Err(_) => fail!(ValueError, "invalid literal for int(): '{text}'"),
            },
            number => self.integer(&number),
        }
    }
}

fn math(function: &str, x: f64) -> Result<f64> {
    let y = match function {
        "sqrt" => x.sqrt(),
        "exp" => x.exp(),
        "log" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "atan" => x.atan(),
        "tanh" => x.tanh(),
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        "round" => x.round_ties_even(),
        _ => f64::NAN,
    };
    if x.is_finite() && !y.is_finite() {
        fail!(
            ValueError,
            "{function}({x}) is outside the function's domain or range"
        );
    }
    Ok(y)
}
