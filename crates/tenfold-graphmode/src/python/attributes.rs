//! Reading and writing attributes.

use super::scopes::usable;
use super::{ClassId, Items, Machine, ScopeId, Val};
use crate::fault::{Fault, Result, fail};

impl Machine {
    pub fn attribute(&mut self, owner: &Val, name: &str) -> Result {
        if let Some(missing) = self.passed_on(&[owner])? {
            return Ok(missing);
        }
        if let Some(value) = self.find_attribute(owner, name)? {
            return Ok(value);
        }
        match owner {
            Val::Module(scope) => self.stand_in(*scope, name),
            Val::Class(class) => {
                fail!(
                    AttributeError,
                    "class '{}' has no attribute '{name}'",
                    self.classes[class.0].name
                )
            }
            Val::Object(..) | Val::Super(..) | Val::None => {
                fail!(
                    AttributeError,
                    "'{}' object has no attribute '{name}'",
                    self.type_name(owner)
                )
            }
            _ => {
                fail!(
                    AttributeError,
                    "'{}' object has no attribute '{name}' that is supported",
                    self.type_name(owner)
                )
            }
        }
    }

    pub fn find_attribute(&mut self, owner: &Val, name: &str) -> Result<Option<Val>> {
        let own = match (owner, name) {
            (Val::Module(scope), _) => {
                return self.module_attribute(*scope, name)?.map(usable).transpose();
            }
            (Val::Super(after, receiver), _) => {
                let receiver = receiver.get(0);
                return match receiver {
                    Val::Class(class) => self.class_attribute(class, Some(*after), None, name),
                    _ => self.class_attribute(
                        self.class_of(&receiver)?,
                        Some(*after),
                        Some(&receiver),
                        name,
                    ),
                };
            }
            (_, "__class__") => Some(Val::Class(self.visible_class(owner)?)),
            (Val::Class(class), "__name__") => Some(Val::Str(self.classes[class.0].name.clone())),
            (Val::Class(class), "__mro__") => {
                let order = &self.classes[class.0].order;
                Some(Val::tuple(order.iter().copied().map(Val::Class).collect()))
            }
            (Val::Class(class), _) => return self.class_attribute(*class, None, None, name),
            (Val::Function(id), _) => self.function_attribute(*id, name),
            (Val::Slice(bounds), "start") => Some(bounds.get(0)),
            (Val::Slice(bounds), "stop") => Some(bounds.get(1)),
            (Val::Slice(bounds), "step") => Some(bounds.get(2)),
            (Val::Tensor(id), "shape") => Some(self.shape(*id)?),
            (Val::Tensor(id), "ndim") => Some(Val::Int(self.dims(*id)?.len() as i64)),
            (Val::Tensor(id), "dtype") => Some(Val::DType(self.dtype(*id))),
            (Val::Tensor(id), _) => self.tensors[id.0]
                .attributes
                .and_then(|scope| self.own(scope, name)),
            (Val::Object(scope, _), _) => self.own(*scope, name),
            _ => None,
        };
        if let Some(value) = own {
            return usable(value).map(Some);
        }
        if let Some(value) = self.class_attribute(self.class_of(owner)?, None, Some(owner), name)? {
            return Ok(Some(value));
        }
        let Some(fallback) = self.special(owner, "__getattr__")? else {
            return Ok(None);
        };
        match self.call_with(&fallback, vec![Val::str(name)]) {
            Err(fault) if fault.class == "AttributeError" && !fault.is_unsupported() => Ok(None),
            value => value.map(Some),
        }
    }

    /// A method such as `__len__`, which is looked for in the class alone.
    pub(super) fn special(&mut self, owner: &Val, name: &str) -> Result<Option<Val>> {
        self.class_attribute(self.class_of(owner)?, None, Some(owner), name)
    }

    fn class_attribute(
        &mut self,
        class: ClassId,
        after: Option<ClassId>,
        instance: Option<&Val>,
        name: &str,
    ) -> Result<Option<Val>> {
        self.spend(self.classes[class.0].order.len() / 4)?;
        let Some(value) = self.inherited(class, after, name) else {
            return Ok(None);
        };
        Ok(Some(match (&value, instance) {
            (Val::Function(_), Some(instance)) => {
                Val::Method(Items::new(vec![value, instance.clone()]))
            }
            (Val::Object(_, kind), _) => match self.inherited(*kind, None, "__get__") {
                Some(get) => self.call_with(
                    &get,
                    vec![
                        value,
                        instance.cloned().unwrap_or(Val::None),
                        Val::Class(class),
                    ],
                )?,
                None => value,
            },
            _ => usable(value)?,
        }))
    }

    pub fn set_attribute(&mut self, owner: &Val, name: &str, value: Val) -> Result<()> {
        if self.passed_on(&[owner])?.is_some() {
            return Ok(());
        }
        if let (&Val::Class(class), "__name__", Val::Str(text)) = (owner, name, &value) {
            self.classes[class.0].name = text.clone();
        }
        if let &Val::Object(_, class) = owner {
            if let Some(descriptor @ Val::Object(..)) = self.inherited(class, None, name)
                && let Some(set) = self.special(&descriptor, "__set__")?
            {
                return self.call_with(&set, vec![owner.clone(), value]).map(drop);
            }
            if let Some(set) = self.special(owner, "__setattr__")? {
                return self.call_with(&set, vec![Val::str(name), value]).map(drop);
            }
        }
        if matches!(owner, Val::Tensor(_)) && matches!(name, "shape" | "dtype" | "data") {
            return Err(Fault::unsupported(format!(
                "setting the {name} of a tensor"
            )));
        }
        let scope = self.attribute_scope(owner)?;
        self.set_name(scope, name, value);
        Ok(())
    }

    pub fn attribute_scope(&mut self, owner: &Val) -> Result<ScopeId> {
        Ok(match *owner {
            Val::Object(scope, _) | Val::Module(scope) => scope,
            Val::Class(class) => self.classes[class.0].scope,
            // A function of the library may stand for a class, on which a new attribute would have an effect.
            Val::Function(id) if !self.functions[id.0].code.is_library => {
                let scope = self.functions[id.0].attributes;
                let scope = scope.unwrap_or_else(|| self.new_scope(None));
                *self.functions[id.0].attributes.insert(scope)
            }
            Val::Tensor(id) => {
                let scope = self.tensors[id.0]
                    .attributes
                    .unwrap_or_else(|| self.new_scope(None));
                *self.tensors[id.0].attributes.insert(scope)
            }
            _ => {
                return Err(Fault::unsupported(format!(
                    "an attribute of a {}",
                    self.type_name(owner)
                )));
            }
        })
    }
}
