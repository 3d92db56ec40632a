//! Statements.

use ruff_python_ast::name::Name;
use ruff_python_ast::{self as ast, Decorator, ElifElseClause, Expr, Stmt};
use ruff_text_size::Ranged;

use super::{Machine, Val};
use crate::fault::{Fault, Result, Severity, fail};
use crate::flow::{Exit, Flow};

impl Machine {
    pub(super) fn block(&mut self, statements: &[Stmt]) -> Result<Flow> {
        for (index, statement) in statements.iter().enumerate() {
            self.frame.span.range = statement.range();
            let rest = &statements[index + 1..];
            let flow = self.nested(|machine| machine.statement(statement));
            let flow = flow.map_err(|fault| self.traced(fault, statement.range()))?;
            if !flow.always(Exit::Next) {
                let flow = if rest.is_empty() {
                    Ok(flow)
                } else {
                    self.then(flow, |machine| machine.block(rest))
                };
                return flow.map_err(|fault| self.traced(fault, statement.range()));
            }
        }
        Ok(Flow::of(Exit::Next))
    }

    fn statement(&mut self, statement: &Stmt) -> Result<Flow> {
        match statement {
            Stmt::Expr(statement) => drop(self.evaluate(&statement.value)?),
            Stmt::Pass(_) => {}
            Stmt::Assign(assign) => {
                let value = self.evaluate(&assign.value)?;
                assign
                    .targets
                    .iter()
                    .try_for_each(|target| self.assign(target, value.clone()))?;
            }
            Stmt::AnnAssign(assign) => self.annotated_assignment(assign)?,
            Stmt::AugAssign(assign) => self.augmented_assignment(assign)?,
            Stmt::Delete(delete) => delete
                .targets
                .iter()
                .try_for_each(|target| self.delete(target))?,
            Stmt::Return(statement) => {
                let value = statement
                    .value
                    .as_ref()
                    .map_or(Ok(Val::None), |value| self.evaluate(value))?;
                return Ok(Flow::giving(Exit::Return, value, self.program_span()));
            }
            Stmt::Break(_) => return Ok(Flow::of(Exit::Break)),
            Stmt::Continue(_) => return Ok(Flow::of(Exit::Continue)),
            Stmt::If(chain) => {
                return self.conditional(&chain.test, &chain.body, &chain.elif_else_clauses);
            }
            Stmt::For(repeat) if !repeat.is_async => return self.for_loop(repeat),
            Stmt::While(repeat) => return self.while_loop(repeat),
            Stmt::Try(attempt) => return self.attempt(attempt),
            Stmt::Raise(raise) => return Err(self.raise(raise.exc.as_deref())?),
            Stmt::Assert(assert) => return self.assertion(assert),
            Stmt::FunctionDef(def) if !def.is_async => {
                self.definition(&def.name.id, &def.decorator_list, |machine| {
                    machine.define_function(def)
                })?;
            }
            Stmt::ClassDef(def) => {
                self.definition(&def.name.id, &def.decorator_list, |machine| {
                    machine.define_class(def)
                })?;
            }
            Stmt::Import(import) => self.import_statement(import)?,
            Stmt::ImportFrom(import) => self.import_from(import)?,
            Stmt::Global(global) => {
                let module = self.frame.module;
                self.spend(global.names.len())?;
                self.frame
                    .outer_names
                    .extend(global.names.iter().map(|name| (name.id.clone(), module)));
            }
            Stmt::Nonlocal(nonlocal) => nonlocal
                .names
                .iter()
                .try_for_each(|name| self.declare_nonlocal(&name.id))?,
            Stmt::With(_) => return Err(Fault::unsupported("the 'with' statement")),
            Stmt::Match(_) => return Err(Fault::unsupported("the 'match' statement")),
            Stmt::For(_) | Stmt::FunctionDef(_) => return Err(Fault::unsupported("'async'")),
            Stmt::TypeAlias(_) | Stmt::IpyEscapeCommand(_) => {
                return Err(Fault::unsupported("this statement"));
            }
        }
        Ok(Flow::of(Exit::Next))
    }

    fn declare_nonlocal(&mut self, name: &Name) -> Result<()> {
        let holder = self
            .scopes_from(self.frame.scope)
            .skip(1)
            .find(|&scope| self.own(scope, name).is_some());
        let Some(holder) = holder else {
            fail!(SyntaxError, "no binding for nonlocal '{name}' found")
        };
        self.frame.outer_names.insert(name.clone(), holder);
        Ok(())
    }

    /// A training script defines callbacks and the like on top of what is not supported. That is an error only where
    /// such a definition is used.
    fn definition(
        &mut self,
        name: &Name,
        decorators: &[Decorator],
        define: impl Fn(&mut Self) -> Result,
    ) -> Result<()> {
        let defined = define(self).and_then(|defined| {
            decorators
                .iter()
                .rev()
                .try_fold(defined, |defined, decorator| {
                    let decorator = self.evaluate(&decorator.expression)?;
                    self.call_with(&decorator, vec![defined])
                })
        });
        let value = match defined {
            Err(fault) if fault.is_unsupported() => self.missing(&fault),
            defined => defined?,
        };
        self.set_name(self.scope_of(name), name.clone(), value);
        Ok(())
    }

    fn conditional(
        &mut self,
        test: &Expr,
        body: &[Stmt],
        others: &[ElifElseClause],
    ) -> Result<Flow> {
        let condition = self.condition(test)?;
        let otherwise = |machine: &mut Machine| match others {
            [] => Ok(Flow::of(Exit::Next)),
            [
                ElifElseClause {
                    test: None, body, ..
                },
                ..,
            ] => machine.block(body),
            [
                ElifElseClause {
                    test: Some(test),
                    body,
                    ..
                },
                others @ ..,
            ] => machine.nested(|machine| machine.conditional(test, body, others)),
        };
        self.branch(condition, |machine| machine.block(body), otherwise)
    }

    fn for_loop(&mut self, repeat: &ast::StmtFor) -> Result<Flow> {
        let iterable = self.evaluate(&repeat.iter)?;
        if let Some(start) = self.special(&iterable, "_cursor")? {
            // A range whose bounds only a run gives.
            let cursor = self.call_with(&start, Vec::new())?;
            let test = |machine: &mut Machine| {
                let has_next = machine.call_method(&cursor, "has_next", Vec::new())?;
                machine.truth(&has_next)
            };
            let flow = self.repeat(&test, &|machine| {
                let item = machine.call_method(&cursor, "advance", Vec::new())?;
                machine.turn(repeat, item)
            })?;
            return self.end_loop(flow, &repeat.orelse);
        }
        let mut flow = Flow::of(Exit::Next);
        // A list is read as the loop goes, since the body may change it.
        let items = match iterable {
            Val::List(items) => items,
            other => super::Items::new(self.iterate(&other)?),
        };
        let mut index = 0;
        while index < items.len() && flow.may(Exit::Next) {
            flow = self.then(flow, |machine| machine.turn(repeat, items.get(index)))?;
            index += 1;
        }
        self.end_loop(flow, &repeat.orelse)
    }

    fn turn(&mut self, repeat: &ast::StmtFor, item: Val) -> Result<Flow> {
        self.assign(&repeat.target, item)?;
        let flow = self.block(&repeat.body)?;
        self.absorb(flow, Exit::Continue)
    }

    fn while_loop(&mut self, repeat: &ast::StmtWhile) -> Result<Flow> {
        let body = |machine: &mut Machine| {
            let flow = machine.block(&repeat.body)?;
            machine.absorb(flow, Exit::Continue)
        };
        let flow = self.repeat(&|machine| machine.condition(&repeat.test), &body)?;
        self.end_loop(flow, &repeat.orelse)
    }

    fn end_loop(&mut self, mut flow: Flow, otherwise: &[Stmt]) -> Result<Flow> {
        if otherwise.is_empty() {
            return self.absorb(flow, Exit::Break);
        }
        // A `break` in the `else` clause belongs to the loop around this one.
        flow = self.rename_exit(flow, Exit::Break, Exit::SkipElse)?;
        flow = self.then(flow, |machine| machine.block(otherwise))?;
        self.absorb(flow, Exit::SkipElse)
    }

    fn assertion(&mut self, assert: &ast::StmtAssert) -> Result<Flow> {
        let condition = self.condition(&assert.test)?;
        let failure = |machine: &mut Machine| {
            let message = assert
                .msg
                .as_ref()
                .map_or(Ok(Val::str("")), |message| machine.evaluate(message))?;
            let mut fault = Fault::new("AssertionError", machine.text(&message)?);
            fault.severity = Severity::Raised;
            Err(machine.traced(fault, assert.range))
        };
        self.branch(condition, |_| Ok(Flow::of(Exit::Next)), failure)
    }

    fn raise(&mut self, exception: Option<&Expr>) -> Result<Box<Fault>> {
        let Some(exception) = exception else {
            return self
                .frame
                .handling
                .clone()
                .ok_or_else(|| Fault::new("RuntimeError", "no exception to reraise"));
        };
        let exception = match self.evaluate(exception)? {
            class @ Val::Class(_) => self.call_with(&class, Vec::new())?,
            other => other,
        };
        let base = self.builtin_class("BaseException")?;
        if !self
            .class_of(&exception)
            .is_ok_and(|class| self.is_subclass(class, base))
        {
            fail!(TypeError, "exceptions must derive from BaseException");
        }
        let mut fault = Fault::new(&self.type_name(&exception), self.text(&exception)?);
        fault.exception = Some(exception);
        if !self.frame.is_library {
            fault.severity = Severity::Raised;
        }
        Ok(fault)
    }

    fn attempt(&mut self, attempt: &ast::StmtTry) -> Result<Flow> {
        if self.is_graph_code() {
            fail!(
                RuntimeError,
                "the 'try' statement is not supported in compiled code"
            );
        }
        let outcome = match self.block(&attempt.body) {
            Err(fault) if fault.severity == Severity::Fatal => return Err(fault),
            Err(fault) => self.handle(fault, &attempt.handlers),
            Ok(flow) => self.then(flow, |machine| machine.block(&attempt.orelse)),
        };
        if outcome
            .as_ref()
            .is_err_and(|fault| fault.severity == Severity::Fatal)
        {
            return outcome;
        }
        let last = self.block(&attempt.finalbody)?;
        if last.always(Exit::Next) {
            outcome
        } else {
            Ok(last)
        }
    }

    fn handle(&mut self, fault: Box<Fault>, handlers: &[ast::ExceptHandler]) -> Result<Flow> {
        let exception = match &fault.exception {
            Some(exception) => exception.clone(),
            None => {
                let class = Val::Class(self.builtin_class(&fault.class)?);
                self.call_with(&class, vec![Val::str(&fault.message)])?
            }
        };
        for ast::ExceptHandler::ExceptHandler(handler) in handlers {
            if let Some(classes) = &handler.type_ {
                let classes = self.evaluate(classes)?;
                if !self.is_instance(&exception, &classes, false)? {
                    continue;
                }
            }
            if let Some(name) = &handler.name {
                self.set_name(self.frame.scope, name.id.clone(), exception);
            }
            let outer = self.frame.handling.replace(fault);
            let flow = self.block(&handler.body);
            self.frame.handling = outer;
            return flow;
        }
        Err(fault)
    }
}
