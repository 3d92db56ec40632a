//! Classes, instances and `isinstance`. The builtin types are classes of the library.

use std::rc::Rc;

use ruff_python_ast as ast;

use super::{Arguments, BUILTINS, ClassId, Frame, Machine, ScopeId, Val};
use crate::fault::{Fault, Result, fail};
use crate::tensors::Kind;

pub struct Class {
    pub name: Rc<str>,
    /// The class and its bases, in the order in which attributes are looked for.
    pub order: Vec<ClassId>,
    pub scope: ScopeId,
    pub is_library: bool,
}

impl Machine {
    pub(super) fn define_class(&mut self, def: &ast::StmtClassDef) -> Result {
        let mut bases = Vec::new();
        for base in self.spread(def.bases())? {
            self.need(&base)?;
            let Val::Class(base) = base else {
                fail!(TypeError, "a base of {} is not a class", def.name)
            };
            bases.push(base);
        }
        self.check_bases(&bases)?;
        for keyword in def.keywords() {
            if !matches!(self.evaluate(&keyword.value)?, Val::Class(meta) if &*self.classes[meta.0].name == "ABCMeta")
            {
                return Err(Fault::unsupported("a metaclass"));
            }
        }
        // The first class of all is `object`.
        if bases.is_empty() && !self.classes.is_empty() {
            bases.push(ClassId(0));
        }
        let id = ClassId(self.classes.len());
        let scope = self.new_scope(Some(self.frame.scope));
        self.scopes[scope.0].is_class_body = true;
        let order = self.linearize(id, bases)?;
        let (name, is_library): (Rc<str>, _) = (def.name.as_str().into(), self.frame.is_library);
        self.classes.push(Class {
            name: name.clone(),
            order,
            scope,
            is_library,
        });
        let frame = Frame::new(
            name,
            self.frame.span.file,
            scope,
            self.frame.module,
            is_library,
        );
        self.within(
            Frame {
                class: Some(id),
                ..frame
            },
            |machine| machine.block(&def.body),
        )?;
        let module = self.own(self.frame.module, "__name__");
        self.set_name(scope, "__module__", module.unwrap_or(Val::None));
        if !is_library {
            self.announce_subclass(id, def)?;
        }
        Ok(Val::Class(id))
    }

    /// A builtin type has no instances that could be of a subclass, unless a base wraps a [plain](Self::plain) value.
    fn check_bases(&self, bases: &[ClassId]) -> Result<()> {
        let wraps = |&base: &ClassId| self.inherited(base, None, "_wraps_plain").is_some();
        if self.frame.is_library || bases.iter().any(wraps) {
            return Ok(());
        }
        for base in bases.iter().map(|base| &self.classes[base.0]) {
            if base.is_library
                && &*base.name != "object"
                && self.own(base.scope, "__new__").is_some()
            {
                return Err(Fault::unsupported(format!("a subclass of {}", base.name)));
            }
        }
        Ok(())
    }

    /// Calls `__init_subclass__`. A scope keeps no order, so `_assigned` lists the names for an enumeration.
    fn announce_subclass(&mut self, class: ClassId, def: &ast::StmtClassDef) -> Result<()> {
        let Some(hook) = self.inherited(class, Some(class), "__init_subclass__") else {
            return Ok(());
        };
        let targets = def.body.iter().flat_map(|statement| match statement {
            ast::Stmt::Assign(assign) => &assign.targets[..],
            ast::Stmt::AnnAssign(assign) if assign.value.is_some() => {
                std::slice::from_ref(&*assign.target)
            }
            _ => &[],
        });
        let names = targets.flat_map(|target| match target {
            ast::Expr::Tuple(several) => &several.elts[..],
            _ => std::slice::from_ref(target),
        });
        let names = names.filter_map(|name| Some(Val::str(&name.as_name_expr()?.id)));
        self.set_name(
            self.classes[class.0].scope,
            "_assigned",
            Val::tuple(names.collect()),
        );
        let hook = self.find_attribute(&hook, "__func__")?.unwrap_or(hook);
        self.call_with(&hook, vec![Val::Class(class)]).map(drop)
    }

    /// The dict, tuple, string or number inside an instance of a subclass of its type. Any other value stays as it is.
    pub fn plain(&self, value: &Val) -> Val {
        match *value {
            Val::Object(scope, _) => self.own(scope, "__plain__").unwrap_or(value.clone()),
            _ => value.clone(),
        }
    }

    /// Python's C3 order.
    fn linearize(&mut self, class: ClassId, bases: Vec<ClassId>) -> Result<Vec<ClassId>> {
        self.spend(
            bases
                .iter()
                .map(|base| self.classes[base.0].order.len())
                .sum::<usize>()
                .saturating_pow(2)
                / 8
                + 8,
        )?;
        let mut lists: Vec<&[ClassId]> = bases
            .iter()
            .map(|base| &self.classes[base.0].order[..])
            .collect();
        lists.push(&bases);
        let mut order = vec![class];
        loop {
            lists.retain(|list| !list.is_empty());
            let mut heads = lists.iter().map(|list| list[0]);
            let Some(next) = heads.find(|head| lists.iter().all(|list| !list[1..].contains(head)))
            else {
                break;
            };
            order.push(next);
            lists
                .iter_mut()
                .filter(|list| list[0] == next)
                .for_each(|list| *list = &list[1..]);
        }
        if !lists.is_empty() {
            fail!(
                TypeError,
                "cannot create a consistent method resolution order"
            );
        }
        Ok(order)
    }

    pub(super) fn instantiate(&mut self, class: ClassId, mut arguments: Arguments) -> Result {
        let mut with_class = arguments.clone();
        with_class.positional.insert(0, Val::Class(class));
        let new = self.inherited(class, None, "__new__").unwrap_or(Val::None);
        let instance = self.call(&new, with_class)?;
        if let Val::Object(_, made) = instance
            && self.is_subclass(made, class)
        {
            let init = self.inherited(made, None, "__init__").unwrap_or(Val::None);
            arguments.positional.insert(0, instance.clone());
            self.call(&super::scopes::usable(init)?, arguments)?;
        }
        Ok(instance)
    }

    /// An attribute of a class or of its bases, from after the class `after` on.
    pub(super) fn inherited(
        &self,
        class: ClassId,
        after: Option<ClassId>,
        name: &str,
    ) -> Option<Val> {
        let order = &self.classes[class.0].order;
        let skipped = order
            .iter()
            .position(|&class| Some(class) == after)
            .map_or(0, |position| position + 1);
        order[skipped..]
            .iter()
            .find_map(|class| self.own(self.classes[class.0].scope, name))
    }

    pub fn builtin_class(&self, name: &str) -> Result<ClassId> {
        match self
            .own(BUILTINS, name)
            .or_else(|| self.own(super::HIDDEN, name))
        {
            Some(Val::Class(class)) => Ok(class),
            _ => Err(Fault::unsupported(format!("the type {name}"))),
        }
    }

    pub fn class_of(&self, value: &Val) -> Result<ClassId> {
        self.need(value)?;
        self.builtin_class(match value {
            Val::Object(_, class) => return Ok(*class),
            Val::None => "NoneType",
            Val::Bool(_) => "bool",
            Val::Int(_) => "int",
            Val::Float(_) => "float",
            Val::Str(_) => "str",
            Val::Tuple(_) => "tuple",
            Val::List(_) => "list",
            Val::Dict(_) => "dict",
            Val::Set(_) => "set",
            Val::Slice(_) => "slice",
            Val::DType(_) => "Type",
            Val::Class(_) => "type",
            Val::Function(_) | Val::Method(_) => "function",
            Val::Tensor(id) => match self.tensors[id.0].kind {
                Kind::Tensor => "Tensor",
                Kind::Parameter => "Parameter",
                Kind::Array => "ndarray",
                Kind::Number => "number",
            },
            Val::Ellipsis | Val::Module(_) | Val::Super(..) | Val::Missing(_) | Val::Poison(_) => {
                "object"
            }
        })
    }

    /// What `type` gives: a number that is computed at run time is still a `bool`, `int` or `float`.
    pub fn visible_class(&self, value: &Val) -> Result<ClassId> {
        match *value {
            Val::Tensor(id) if self.tensors[id.0].kind == Kind::Number => {
                self.builtin_class(match self.dtype(id) {
                    tenfold_ir::DType::Bool => "bool",
                    dtype if dtype.is_float() => "float",
                    _ => "int",
                })
            }
            _ => self.class_of(value),
        }
    }

    pub fn type_name(&self, value: &Val) -> Rc<str> {
        self.visible_class(value)
            .map_or("object".into(), |class| self.classes[class.0].name.clone())
    }

    pub fn is_subclass(&self, class: ClassId, base: ClassId) -> bool {
        self.classes[class.0].order.contains(&base)
    }

    pub fn is_instance(&mut self, value: &Val, classes: &Val, is_compiled: bool) -> Result<bool> {
        match classes {
            Val::Class(wanted) => {
                let class = match *value {
                    Val::Object(_, class) if is_compiled => {
                        match self.inherited(class, None, "_compiles_as") {
                            Some(Val::Class(container)) => container,
                            _ => class,
                        }
                    }
                    // NumPy's `float64` is a Python float.
                    Val::Tensor(id)
                        if self.is_number(id) && self.dtype(id) == tenfold_ir::DType::F64 =>
                    {
                        self.builtin_class("float")?
                    }
                    _ => self.visible_class(value)?,
                };
                match self.own(self.classes[wanted.0].scope, "_stands_for") {
                    Some(test @ Val::Function(_)) => {
                        let answer = self.call_with(&test, vec![value.clone()])?;
                        self.known_truth(&answer)
                    }
                    Some(members) => {
                        self.nested(|machine| machine.is_instance(value, &members, is_compiled))
                    }
                    None => Ok(self.is_subclass(class, *wanted)),
                }
            }
            // NumPy's element types are the classes of its scalars.
            &Val::DType(dtype) if !is_compiled => {
                self.need(value)?;
                Ok(
                    matches!(*value, Val::Tensor(id) if self.is_number(id) && self.dtype(id) == dtype),
                )
            }
            Val::Tuple(members) => {
                let mut found = false;
                // Compiled code checks every member, even after a match.
                for member in members.to_vec() {
                    if is_compiled || !found {
                        found |= self
                            .nested(|machine| machine.is_instance(value, &member, is_compiled))?;
                    }
                }
                Ok(found)
            }
            other => {
                self.need(other)?;
                let kind = self.type_name(other);
                fail!(
                    TypeError,
                    "The second arg of 'isinstance' must be a type or a tuple of types, but got a {kind}"
                )
            }
        }
    }
}
