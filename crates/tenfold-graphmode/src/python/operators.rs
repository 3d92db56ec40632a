//! Operators and truth. What is not a plain Python value has them as methods.

use std::cmp::Ordering;

use ruff_python_ast::{CmpOp, Operator, UnaryOp};

use super::numbers::{arithmetic, overflow, rounded};
use super::{Machine, Val};
use crate::fault::{Fault, Result, fail};
use crate::flow::Condition;

/// What a constant of the graph costs beside a step of Python.
const CONSTANT_STEPS: usize = 4;

impl Machine {
    pub fn truth(&mut self, value: &Val) -> Result<Condition> {
        self.need(value)?;
        Ok(Condition::Known(match value {
            Val::None => false,
            Val::Bool(flag) => *flag,
            Val::Int(number) => *number != 0,
            Val::Float(number) => *number != 0.0,
            Val::Str(text) => !text.is_empty(),
            Val::Tuple(items) | Val::List(items) | Val::Dict(items) | Val::Set(items) => {
                items.len() > 0
            }
            Val::Tensor(id) => return self.tensor_truth(*id),
            Val::Object(..) => match self
                .special(value, "__bool__")?
                .or(self.special(value, "__len__")?)
            {
                Some(method) => {
                    let answer = self.call_with(&method, Vec::new())?;
                    return self.nested(|machine| machine.truth(&answer));
                }
                None => true,
            },
            _ => true,
        }))
    }

    pub fn known_truth(&mut self, value: &Val) -> Result<bool> {
        match self.truth(value)? {
            Condition::Known(flag) => Ok(flag),
            Condition::Computed(_) => Err(Fault::unsupported(
                "a value that only a run gives, in this place,",
            )),
        }
    }

    pub(super) fn unary(&mut self, op: UnaryOp, operand: &Val) -> Result {
        let name = match (op, operand, operand.as_int()) {
            (UnaryOp::Not, ..) => {
                let negated = match self.truth(operand)? {
                    Condition::Known(flag) => Condition::Known(!flag),
                    Condition::Computed(flag) => {
                        Condition::Computed(self.formula(&[flag], |x| x[0].logical_not())?)
                    }
                };
                return Ok(self.flag(negated));
            }
            (UnaryOp::USub, Val::Float(number), _) => return Ok(Val::Float(-number)),
            (UnaryOp::UAdd, Val::Float(_), _) => return Ok(operand.clone()),
            (UnaryOp::USub, _, Some(number)) => {
                return number.checked_neg().map(Val::Int).ok_or_else(overflow);
            }
            (UnaryOp::UAdd, _, Some(number)) => return Ok(Val::Int(number)),
            (UnaryOp::Invert, _, Some(number)) => return Ok(Val::Int(!number)),
            (UnaryOp::USub, ..) => "__neg__",
            (UnaryOp::UAdd, ..) => "__pos__",
            (UnaryOp::Invert, ..) => "__invert__",
        };
        match self.special(operand, name)? {
            Some(method) => self.call_with(&method, Vec::new()),
            None => fail!(
                TypeError,
                "bad operand type for unary {}: '{}'",
                op.as_str(),
                self.type_name(operand)
            ),
        }
    }

    pub(super) fn binary(&mut self, op: Operator, left: &Val, right: &Val) -> Result {
        if let Some(number) = arithmetic(op, left, right, self.is_graph_code())? {
            return Ok(number);
        }
        if let Some(scalar) = self.float64_arithmetic(op, left, right) {
            return self.spend(CONSTANT_STEPS).map(|()| scalar);
        }
        match (op, left, right) {
            (_, Val::Missing(_), _) | (_, _, Val::Missing(_)) => {
                return self
                    .passed_on(&[left, right])
                    .map(|missing| missing.unwrap_or(Val::None));
            }
            (Operator::Add, Val::Str(a), Val::Str(b)) => {
                return self.new_string(&format!("{a}{b}"));
            }
            (Operator::Add, Val::Tuple(a), Val::Tuple(b))
            | (Operator::Add, Val::List(a), Val::List(b)) => {
                self.allocate(a.len() + b.len())?;
                return Ok(left.with_parts([a.to_vec(), b.to_vec()].concat()));
            }
            (Operator::Mult, sequence @ (Val::Str(_) | Val::Tuple(_) | Val::List(_)), count)
            | (Operator::Mult, count, sequence @ (Val::Str(_) | Val::Tuple(_) | Val::List(_))) => {
                if let Some(count) = count.as_int() {
                    return self.repeated(sequence, count.max(0).try_into().unwrap_or(usize::MAX));
                }
            }
            _ => {}
        }
        match self.by_method(left, op.dunder(), right, op.reflected_dunder())? {
            Some(result) => Ok(result),
            None => match self.unwrapped(left, right) {
                Some([left, right]) => self.nested(|machine| machine.binary(op, &left, &right)),
                None => Err(self.wrong_operands(op.as_str(), left, right)),
            },
        }
    }

    /// The [plain](Self::plain) operands, if they are others.
    fn unwrapped(&self, left: &Val, right: &Val) -> Option<[Val; 2]> {
        let plain = [self.plain(left), self.plain(right)];
        (!plain[0].is(left) || !plain[1].is(right)).then_some(plain)
    }

    fn repeated(&mut self, sequence: &Val, count: usize) -> Result {
        if let Val::Str(text) = sequence {
            self.allocate(text.len().saturating_mul(count))?;
            return Ok(Val::str(&text.repeat(count)));
        }
        let items = self.iterate(sequence)?;
        let total = items.len().saturating_mul(count);
        self.allocate(total)?;
        Ok(sequence.with_parts(items.into_iter().cycle().take(total).collect()))
    }

    fn wrong_operands(&self, symbol: &str, left: &Val, right: &Val) -> Box<Fault> {
        let left = self.type_name(left);
        let right = self.type_name(right);
        Fault::new(
            "TypeError",
            format!("unsupported operand types for {symbol}: '{left}' and '{right}'"),
        )
    }

    fn by_method(
        &mut self,
        left: &Val,
        name: &str,
        right: &Val,
        reflected: &str,
    ) -> Result<Option<Val>> {
        let declined = Val::Class(self.builtin_class("NotImplemented")?);
        for (owner, name, operand) in [(left, name, right), (right, reflected, left)] {
            if let Some(method) = self.special(owner, name)? {
                let result = self.call_with(&method, vec![operand.clone()])?;
                if !result.is(&declined) {
                    return Ok(Some(result));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn compare(&mut self, op: CmpOp, left: &Val, right: &Val) -> Result {
        self.need(left)?;
        self.need(right)?;
        let (name, reflected, holds): (_, _, fn(Ordering) -> bool) = match op {
            CmpOp::Is => return Ok(Val::Bool(left.is(right))),
            CmpOp::IsNot => return Ok(Val::Bool(!left.is(right))),
            CmpOp::In => return self.contains(right, left),
            CmpOp::NotIn => {
                return self
                    .contains(right, left)
                    .and_then(|found| self.unary(UnaryOp::Not, &found));
            }
            CmpOp::Eq => ("__eq__", "__eq__", Ordering::is_eq),
            CmpOp::NotEq => ("__ne__", "__ne__", Ordering::is_ne),
            CmpOp::Lt => ("__lt__", "__gt__", Ordering::is_lt),
            CmpOp::LtE => ("__le__", "__ge__", Ordering::is_le),
            CmpOp::Gt => ("__gt__", "__lt__", Ordering::is_gt),
            CmpOp::GtE => ("__ge__", "__le__", Ordering::is_ge),
        };
        let is_equality = matches!(op, CmpOp::Eq | CmpOp::NotEq);
        if let (Some(a), Some(b)) = (left.as_int(), right.as_int()) {
            return Ok(Val::Bool(holds(a.cmp(&b))));
        }
        if let (Some(a), Some(b)) = (left.as_float(), right.as_float()) {
            let order =
                rounded(a, self.is_graph_code()).partial_cmp(&rounded(b, self.is_graph_code()));
            return Ok(Val::Bool(order.map_or(op == CmpOp::NotEq, holds)));
        }
        match (left, right) {
            (Val::Str(a), Val::Str(b)) => {
                return self
                    .spend(a.len() / 256)
                    .map(|()| Val::Bool(holds(a.cmp(b))));
            }
            (Val::Tuple(a), Val::Tuple(b)) | (Val::List(a), Val::List(b)) => {
                if is_equality && a.len() != b.len() {
                    return Ok(Val::Bool(op == CmpOp::NotEq));
                }
                for index in 0..a.len().min(b.len()) {
                    let a = a.get(index);
                    let b = b.get(index);
                    if !self.equal(&a, &b)? {
                        let differ = Ok(Val::Bool(op == CmpOp::NotEq));
                        return if is_equality {
                            differ
                        } else {
                            self.nested(|machine| machine.compare(op, &a, &b))
                        };
                    }
                }
                return Ok(Val::Bool(holds(a.len().cmp(&b.len()))));
            }
            _ => {}
        }
        if let Some(result) = self.by_method(left, name, right, reflected)? {
            return Ok(result);
        }
        match self.unwrapped(left, right) {
            Some([left, right]) => self.nested(|machine| machine.compare(op, &left, &right)),
            None if op == CmpOp::Eq => Ok(Val::Bool(left.is(right))),
            None if op == CmpOp::NotEq => Ok(Val::Bool(!self.equal(left, right)?)),
            None => Err(self.wrong_operands(op.as_str(), left, right)),
        }
    }

    pub fn equal(&mut self, left: &Val, right: &Val) -> Result<bool> {
        self.nested(|machine| {
            if left.is(right) {
                return Ok(true);
            }
            let outcome = machine.compare(CmpOp::Eq, left, right)?;
            machine.known_truth(&outcome)
        })
    }

    fn contains(&mut self, container: &Val, item: &Val) -> Result {
        Ok(Val::Bool(match (container, item) {
            (Val::Str(text), Val::Str(part)) => self
                .spend(text.len() / 64)
                .map(|()| text.contains(&**part))?,
            (Val::Dict(entries), _) => self.search(entries, 2, item)?.is_some(),
            (Val::Tuple(_) | Val::List(_), Val::Tensor(_) | Val::Object(..)) => {
                return self.call_method(container, "__contains__", vec![item.clone()]);
            }
            (Val::Tuple(items) | Val::List(items) | Val::Set(items), _) => {
                self.search(items, 1, item)?.is_some()
            }
            _ => return self.call_method(container, "__contains__", vec![item.clone()]),
        }))
    }
}
