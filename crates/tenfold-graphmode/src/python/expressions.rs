//! Expressions.

use ruff_python_ast::{self as ast, BoolOp, CmpOp, Comprehension, Expr, Number};
use ruff_text_size::Ranged;

use super::{Items, Machine, Val};
use crate::fault::{Fault, Result, fail};
use crate::flow::Condition;
use crate::source::{File, Span};

impl Machine {
    pub(super) fn evaluate(&mut self, expression: &Expr) -> Result {
        let value = self.nested(|machine| machine.expression(expression));
        value.map_err(|fault| self.traced(fault, expression.range()))
    }

    pub(super) fn condition(&mut self, test: &Expr) -> Result<Condition> {
        // Only the truth of `a and b` is wanted here, so its operands need not have one type.
        let value = match test {
            Expr::BoolOp(chain) => {
                self.nested(|machine| machine.logical(chain.op, &chain.values, true))
            }
            _ => self.evaluate(test),
        };
        value
            .and_then(|value| self.truth(&value))
            .map_err(|fault| self.traced(fault, test.range()))
    }

    /// Python's `eval`, among the names of the program's current function.
    pub fn evaluate_text(&mut self, text: &str) -> Result {
        let Some(mut frame) = self.program_frame().filter(|_| !self.is_compiling).cloned() else {
            return Err(Fault::unsupported("'eval' in compiled code"));
        };
        self.spend(8 + text.len())?;
        let file = File {
            name: "<string>".into(),
            text: text.trim().into(),
        };
        file.check_size()?;
        let index = self.files.len();
        self.files.push(file);
        let statements = self.files[index].parse(index)?;
        let [ast::Stmt::Expr(statement)] = &statements[..] else {
            fail!(SyntaxError, "eval takes one expression")
        };
        frame.span = Span {
            file: index,
            range: statement.range,
        };
        self.within(frame, |machine| machine.evaluate(&statement.value))
    }

    fn expression(&mut self, expression: &Expr) -> Result {
        match expression {
            Expr::Name(name) => self.variable(&name.id),
            Expr::NoneLiteral(_) => Ok(Val::None),
            Expr::EllipsisLiteral(_) => Ok(Val::Ellipsis),
            Expr::BooleanLiteral(literal) => Ok(Val::Bool(literal.value)),
            Expr::NumberLiteral(literal) => match &literal.value {
                Number::Int(int) => int
                    .as_i64()
                    .map(Val::Int)
                    .ok_or_else(super::numbers::overflow),
                Number::Float(float) => Ok(Val::Float(*float)),
                Number::Complex { .. } => Err(Fault::unsupported("a complex number")),
            },
            Expr::StringLiteral(literal) => self.new_string(literal.value.to_str()),
            Expr::FString(string) => match self.formatted_string(string) {
                Err(fault) if fault.is_unsupported() && !self.is_compiling => {
                    Ok(self.missing(&fault))
                }
                text => text,
            },
            Expr::Tuple(tuple) => Ok(Val::tuple(self.spread(&tuple.elts)?)),
            Expr::List(list) => Ok(Val::list(self.spread(&list.elts)?)),
            Expr::Set(set) => self.spread(&set.elts).and_then(|items| self.new_set(items)),
            Expr::Dict(dict) => self.dictionary(dict),
            Expr::Slice(slice) => {
                let bounds = [&slice.lower, &slice.upper, &slice.step].into_iter();
                let bounds = bounds.map(|bound| {
                    bound
                        .as_ref()
                        .map_or(Ok(Val::None), |bound| self.evaluate(bound))
                });
                Ok(Val::Slice(Items::new(bounds.collect::<Result<_>>()?)))
            }
            Expr::Attribute(attribute) => {
                let owner = self.evaluate(&attribute.value)?;
                self.attribute(&owner, &attribute.attr.id)
            }
            Expr::Subscript(subscript) => {
                let owner = self.evaluate(&subscript.value)?;
                let index = self.evaluate(&subscript.slice)?;
                self.item(&owner, &index)
            }
            Expr::Call(call) => self.call_expression(call),
            Expr::BinOp(binary) => {
                let left = self.evaluate(&binary.left)?;
                let right = self.evaluate(&binary.right)?;
                self.binary(binary.op, &left, &right)
            }
            Expr::UnaryOp(unary) => {
                let operand = self.evaluate(&unary.operand)?;
                self.unary(unary.op, &operand)
            }
            Expr::BoolOp(chain) => self.logical(chain.op, &chain.values, false),
            Expr::Compare(chain) => {
                let left = self.evaluate(&chain.left)?;
                self.comparisons(left, &chain.ops, &chain.comparators)
            }
            Expr::If(choice) => {
                let condition = self.condition(&choice.test)?;
                self.choose(
                    condition,
                    |m| m.evaluate(&choice.body),
                    |m| m.evaluate(&choice.orelse),
                )
            }
            Expr::Named(named) => {
                let value = self.evaluate(&named.value)?;
                self.assign(&named.target, value.clone())?;
                Ok(value)
            }
            Expr::Lambda(lambda) => self.define_lambda(lambda),
            Expr::ListComp(ast::ExprListComp {
                elt, generators, ..
            })
            | Expr::Generator(ast::ExprGenerator {
                elt, generators, ..
            }) => Ok(Val::list(self.comprehension(&[elt], generators)?)),
            Expr::SetComp(set) => self
                .comprehension(&[&set.elt], &set.generators)
                .and_then(|all| self.new_set(all)),
            Expr::DictComp(ast::ExprDictComp {
                key: Some(key),
                value,
                generators,
                ..
            }) => {
                let entries = self.comprehension(&[key, value], generators)?;
                self.new_dict(entries)
            }
            Expr::Yield(giving) => {
                let value = giving.value.as_ref().map(|value| self.evaluate(value));
                self.yield_all(vec![value.unwrap_or(Ok(Val::None))?])
            }
            Expr::YieldFrom(giving) => {
                let iterable = self.evaluate(&giving.value)?;
                let values = self.iterate(&iterable)?;
                self.yield_all(values)
            }
            Expr::Await(_) => Err(Fault::unsupported("'await'")),
            Expr::BytesLiteral(_) => Ok(self.missing(&Fault::unsupported("a bytes literal"))),
            Expr::Starred(_) => fail!(SyntaxError, "cannot use a starred expression here"),
            _ => Err(Fault::unsupported("this expression")),
        }
    }

    /// The values of a list of expressions, some of which may be starred.
    pub(super) fn spread(&mut self, expressions: &[Expr]) -> Result<Vec<Val>> {
        let mut values = Vec::with_capacity(expressions.len());
        for expression in expressions {
            match expression {
                Expr::Starred(starred) => {
                    let iterable = self.evaluate(&starred.value)?;
                    values.extend(self.iterate(&iterable)?);
                    self.allocate(values.len())?;
                }
                _ => values.push(self.evaluate(expression)?),
            }
        }
        Ok(values)
    }

    fn dictionary(&mut self, dict: &ast::ExprDict) -> Result {
        let mut entries = Vec::new();
        for item in &dict.items {
            match &item.key {
                Some(key) => entries.extend([self.evaluate(key)?, self.evaluate(&item.value)?]),
                None => {
                    let mapping = self.evaluate(&item.value)?;
                    entries.extend(self.entries(&mapping)?);
                }
            }
        }
        self.new_dict(entries)
    }

    fn logical(&mut self, op: BoolOp, operands: &[Expr], is_test: bool) -> Result {
        let [first, rest @ ..] = operands else {
            return Ok(Val::None);
        };
        let (value, condition) = match (is_test, rest) {
            (false, []) => return self.evaluate(first),
            (false, _) => {
                let value = self.evaluate(first)?;
                (value.clone(), self.truth(&value)?)
            }
            (true, []) => return self.condition(first).map(|condition| self.flag(condition)),
            (true, _) => (Val::Bool(op == BoolOp::Or), self.condition(first)?),
        };
        let go_on =
            |machine: &mut Machine| machine.nested(|machine| machine.logical(op, rest, is_test));
        match op {
            BoolOp::And => self.choose(condition, go_on, |_| Ok(value)),
            BoolOp::Or => self.choose(condition, |_| Ok(value), go_on),
        }
    }

    fn comparisons(&mut self, left: Val, ops: &[CmpOp], operands: &[Expr]) -> Result {
        let ([op, ops @ ..], [right, operands @ ..]) = (ops, operands) else {
            return Ok(left);
        };
        let right = self.evaluate(right)?;
        let outcome = self.compare(*op, &left, &right)?;
        if ops.is_empty() {
            return Ok(outcome);
        }
        let condition = self.truth(&outcome)?;
        self.choose(
            condition,
            |m| m.nested(|m| m.comparisons(right, ops, operands)),
            |_| Ok(outcome),
        )
    }

    /// The values of `parts` at each turn, one after another.
    fn comprehension(&mut self, parts: &[&Expr], generators: &[Comprehension]) -> Result<Vec<Val>> {
        let outer = self.frame.scope;
        let mut values = Vec::new();
        let inner = self.new_scope(Some(outer));
        self.frame.scope = inner;
        let outcome = self.generate(parts, generators, &mut values);
        self.frame.scope = outer;
        self.release_scope(inner);
        outcome.map(|()| values)
    }

    fn generate(
        &mut self,
        parts: &[&Expr],
        generators: &[Comprehension],
        values: &mut Vec<Val>,
    ) -> Result<()> {
        let [generator, inner @ ..] = generators else {
            for part in parts {
                values.push(self.evaluate(part)?);
            }
            return if values.len() > crate::limits::ITEMS {
                self.allocate(values.len())
            } else {
                Ok(())
            };
        };
        let iterable = self.evaluate(&generator.iter)?;
        'items: for item in self.iterate(&iterable)? {
            self.assign(&generator.target, item)?;
            for test in &generator.ifs {
                match self.condition(test)? {
                    Condition::Known(true) => {}
                    Condition::Known(false) => continue 'items,
                    Condition::Computed(_) => {
                        return Err(Fault::unsupported("a comprehension's test on a tensor"));
                    }
                }
            }
            self.nested(|machine| machine.generate(parts, inner, values))?;
        }
        Ok(())
    }
}
