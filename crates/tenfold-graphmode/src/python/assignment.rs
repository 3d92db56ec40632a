//! Assignment and deletion. In compiled code, changing a container or an element of a tensor rebinds the name.

use ruff_python_ast::{self as ast, Expr, Operator};

use super::{Items, Machine, Place, TensorId, Val};
use crate::fault::{Fault, Result, fail};
use crate::tensors::Kind;

impl Machine {
    pub(super) fn assign(&mut self, target: &Expr, value: Val) -> Result<()> {
        match target {
            Expr::Name(name) => self.set_name(self.scope_of(&name.id), name.id.clone(), value),
            Expr::Attribute(attribute) => {
                let owner = self.evaluate(&attribute.value)?;
                self.set_attribute(&owner, &attribute.attr.id, value)?;
            }
            Expr::Subscript(subscript) => {
                let owner = self.evaluate(&subscript.value)?;
                let index = self.evaluate(&subscript.slice)?;
                self.store_item(&subscript.value, owner, index, value)?;
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                self.unpack(elts, &value)?;
            }
            _ => fail!(SyntaxError, "cannot assign to this expression"),
        }
        Ok(())
    }

    fn unpack(&mut self, targets: &[Expr], value: &Val) -> Result<()> {
        let mut values = self.iterate(value)?;
        let star = targets.iter().position(Expr::is_starred_expr);
        let needed = targets.len() - usize::from(star.is_some());
        let found = values.len();
        match star {
            _ if found < needed && self.is_graph_code() => {
                fail!(
                    IndexError,
                    "not enough values to unpack (expected {needed}, got {found})"
                )
            }
            _ if found < needed => fail!(
                ValueError,
                "not enough values to unpack (expected {needed}, got {found})"
            ),
            None if found > needed && !self.is_graph_code() => {
                fail!(
                    ValueError,
                    "too many values to unpack (expected {needed}, got {found})"
                )
            }
            None => {}
            Some(star) => {
                let rest = values.drain(star..star + found - needed).collect();
                values.insert(star, Val::list(rest));
            }
        }
        targets
            .iter()
            .zip(values)
            .try_for_each(|(target, value)| match target {
                Expr::Starred(starred) => self.assign(&starred.value, value),
                _ => self.assign(target, value),
            })
    }

    /// `owner` is the value of `owner_target`.
    fn store_item(
        &mut self,
        owner_target: &Expr,
        owner: Val,
        index: Val,
        value: Val,
    ) -> Result<()> {
        match owner {
            Val::Tensor(id) => {
                let changed = self.call_method(&owner, "_with_item", vec![index, value])?;
                let is_shared = !self.is_compiling || self.tensors[id.0].kind == Kind::Parameter;
                if is_shared && !owner_target.is_subscript_expr() {
                    return self.replace_elements(id, changed);
                }
                self.rebind(owner_target, changed)
            }
            Val::List(_) | Val::Dict(_) if self.is_graph_code() => {
                let copy = self.copy(&owner)?;
                self.set_item(&copy, index, value)?;
                self.rebind(owner_target, copy)
            }
            _ => self.set_item(&owner, index, value),
        }
    }

    /// Makes the expression that gave a container give its changed copy.
    pub(super) fn rebind(&mut self, target: &Expr, changed: Val) -> Result<()> {
        match target {
            Expr::Subscript(subscript) => {
                let owner = self.evaluate(&subscript.value)?;
                let index = self.evaluate(&subscript.slice)?;
                self.nested(|machine| match &owner {
                    Val::Tuple(items) => {
                        let copy = Val::list(items.to_vec());
                        machine.set_item(&copy, index, changed)?;
                        let items = machine.iterate(&copy)?;
                        machine.rebind(&subscript.value, Val::tuple(items))
                    }
                    _ => machine.store_item(&subscript.value, owner, index, changed),
                })
            }
            Expr::Name(_) | Expr::Attribute(_) => self.assign(target, changed),
            _ => Err(Fault::unsupported("changing a value that has no name")),
        }
    }

    /// Changes a tensor for all of its aliases.
    pub fn replace_elements(&mut self, id: TensorId, changed: Val) -> Result<()> {
        if self.is_compiling && self.tensors[id.0].outlives_run {
            return Err(Fault::unsupported(
                "changing a parameter, or a tensor made before construct, in place",
            ));
        }
        if self.tensors[id.0].is_view {
            return Err(Fault::unsupported(
                "changing an array through a named view of it",
            ));
        }
        self.write(Place::Elements(id), Some(changed));
        Ok(())
    }

    pub(super) fn annotated_assignment(&mut self, assign: &ast::StmtAnnAssign) -> Result<()> {
        let scope = self.frame.scope;
        if let (Expr::Name(name), true) = (&*assign.target, self.scopes[scope.0].is_class_body) {
            // A dataclass needs the names. The annotations themselves are never evaluated.
            let names = self
                .own(scope, "__annotations__")
                .unwrap_or(Val::Dict(Items::new(Vec::new())));
            self.set_item(&names, Val::str(&name.id), Val::None)?;
            self.set_name(scope, "__annotations__", names);
        }
        let Some(value) = &assign.value else {
            return Ok(());
        };
        let value = self.evaluate(value)?;
        self.assign(&assign.target, value)
    }

    pub(super) fn augmented_assignment(&mut self, assign: &ast::StmtAugAssign) -> Result<()> {
        if let Expr::Subscript(subscript) = &*assign.target {
            let owner = self.evaluate(&subscript.value)?;
            let index = self.evaluate(&subscript.slice)?;
            let old = self.item(&owner, &index)?;
            let operand = self.evaluate(&assign.value)?;
            let new = match owner {
                Val::Tensor(_) => self.binary(assign.op, &old, &operand)?,
                _ => self.in_place(assign.op, old, operand)?,
            };
            return self.store_item(&subscript.value, owner, index, new);
        }
        let old = self.evaluate(&assign.target)?;
        let operand = self.evaluate(&assign.value)?;
        let new = self.in_place(assign.op, old, operand)?;
        self.assign(&assign.target, new)
    }

    fn in_place(&mut self, op: Operator, old: Val, operand: Val) -> Result {
        use Operator::{Add, Div, FloorDiv, Mod, Mult, Sub};
        match &old {
            Val::List(_) if op == Add => {
                let list = if self.is_graph_code() {
                    self.copy(&old)?
                } else {
                    old
                };
                self.call_method(&list, "extend", vec![operand])?;
                Ok(list)
            }
            &Val::Tensor(id)
                if !self.is_number(id) && matches!(op, Add | Sub | Mult | Div | FloorDiv | Mod) =>
            {
                let result = self.binary(op, &old, &operand)?;
                let result = self.call_method(&old, "_in_place", vec![result])?;
                self.replace_elements(id, result)?;
                Ok(old)
            }
            Val::Object(..) => match self.special(&old, op.in_place_dunder())? {
                Some(method) => self.call_with(&method, vec![operand]),
                None => self.binary(op, &old, &operand),
            },
            _ => self.binary(op, &old, &operand),
        }
    }

    pub(super) fn delete(&mut self, target: &Expr) -> Result<()> {
        match target {
            Expr::Name(name) => {
                self.write(Place::Name(self.scope_of(&name.id), name.id.clone()), None)
            }
            Expr::Subscript(subscript) => {
                let owner = self.evaluate(&subscript.value)?;
                let index = self.evaluate(&subscript.slice)?;
                let changed = if self.is_graph_code() {
                    self.copy(&owner)?
                } else {
                    owner
                };
                self.call_method(&changed, "__delitem__", vec![index])?;
                if self.is_graph_code() {
                    self.rebind(&subscript.value, changed)?;
                }
            }
            Expr::Attribute(attribute) => {
                let owner = self.evaluate(&attribute.value)?;
                self.call_method(&owner, "__delattr__", vec![Val::str(&attribute.attr.id)])?;
            }
            _ => return Err(Fault::unsupported("deleting this")),
        }
        Ok(())
    }
}
