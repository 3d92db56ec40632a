//! Functions, and calls of anything that can be called.

mod definition;
mod generators;
mod parameters;

use std::rc::Rc;

use ruff_python_ast::name::Name;
use ruff_python_ast::{self as ast, Expr, Parameters, Stmt};

use super::{ClassId, Frame, Items, Machine, ScopeId, Val};
use crate::fault::{Result, fail};
use crate::flow::{Exit, Flow};

/// The methods that change a list, dict or set.
const MUTATORS: &[&str] = &[
    "append",
    "extend",
    "insert",
    "pop",
    "remove",
    "reverse",
    "sort",
    "clear",
    "update",
    "setdefault",
    "add",
    "discard",
];

/// What all functions made by one `def` or `lambda` share.
pub struct Code {
    pub name: Rc<str>,
    parameters: Parameters,
    body: Body,
    file: usize,
    pub is_library: bool,
    is_generator: bool,
}

enum Body {
    Block(Vec<Stmt>),
    Expression(Expr),
}

#[derive(Clone)]
pub struct Function {
    pub code: Rc<Code>,
    /// One for each named parameter, in their order.
    defaults: Rc<[Option<Val>]>,
    scope: ScopeId,
    module: ScopeId,
    class: Option<ClassId>,
    /// What a program has set on it.
    pub attributes: Option<ScopeId>,
}

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Val>,
    pub keywords: Vec<(Name, Val)>,
}

impl Machine {
    pub(super) fn call_expression(&mut self, call: &ast::ExprCall) -> Result {
        let mut changed = None;
        let callee = match &*call.func {
            Expr::Attribute(ast::ExprAttribute { value, attr, .. }) => {
                // Only the library can reach the functions that are written in Rust.
                if self.frame.is_library
                    && value.as_name_expr().is_some_and(|name| name.id == "native")
                {
                    let arguments = self.arguments(&call.arguments)?;
                    return self.native(&attr.id, arguments);
                }
                let mut owner = self.evaluate(value)?;
                let is_container = matches!(owner, Val::List(_) | Val::Dict(_) | Val::Set(_));
                if is_container && self.is_graph_code() && MUTATORS.contains(&attr.id.as_str()) {
                    owner = self.copy(&owner)?;
                    changed = Some((value, owner.clone()));
                }
                self.attribute(&owner, &attr.id)?
            }
            Expr::Name(name) if name.id == "super" && call.arguments.is_empty() => {
                return match (self.frame.class, self.frame.receiver.clone()) {
                    (Some(class), Some(receiver)) => {
                        Ok(Val::Super(class, Items::new(vec![receiver])))
                    }
                    _ => fail!(RuntimeError, "super() needs arguments outside a method"),
                };
            }
            callee => self.evaluate(callee)?,
        };
        let arguments = self.arguments(&call.arguments)?;
        let result = self.call(&callee, arguments)?;
        if let Some((target, container)) = changed.filter(|(target, _)| !target.is_list_expr()) {
            self.rebind(target, container)?;
        }
        Ok(result)
    }

    fn arguments(&mut self, written: &ast::Arguments) -> Result<Arguments> {
        let positional = self.spread(&written.args)?;
        let mut keywords = Vec::new();
        for keyword in &written.keywords {
            let value = self.evaluate(&keyword.value)?;
            if let Some(name) = &keyword.arg {
                keywords.push((name.id.clone(), value));
                continue;
            }
            for entry in self.entries(&value)?.chunks_exact(2) {
                let Val::Str(name) = &entry[0] else {
                    fail!(TypeError, "keywords must be strings")
                };
                self.spend(name.len())?;
                keywords.push((Name::new(name), entry[1].clone()));
            }
        }
        Ok(Arguments {
            positional,
            keywords,
        })
    }

    pub fn call_with(&mut self, callee: &Val, positional: Vec<Val>) -> Result {
        self.call(
            callee,
            Arguments {
                positional,
                keywords: Vec::new(),
            },
        )
    }

    pub fn call_method(&mut self, owner: &Val, name: &str, positional: Vec<Val>) -> Result {
        let method = self.attribute(owner, name)?;
        self.call_with(&method, positional)
    }

    pub fn call(&mut self, callee: &Val, mut arguments: Arguments) -> Result {
        self.nested(|machine| match callee {
            Val::Function(id) => machine.call_function(machine.functions[id.0].clone(), arguments),
            Val::Method(parts) => {
                arguments.positional.insert(0, parts.get(1));
                machine.call(&parts.get(0), arguments)
            }
            Val::Missing(_) => machine.call_missing(callee, &arguments),
            Val::Class(class) => machine.instantiate(*class, arguments),
            _ => match machine.special(callee, "__call__")? {
                Some(method) => machine.call(&method, arguments),
                None if machine.is_graph_code() => {
                    fail!(
                        ValueError,
                        "'{}' object is not callable",
                        machine.type_name(callee)
                    )
                }
                None => fail!(
                    TypeError,
                    "'{}' object is not callable",
                    machine.type_name(callee)
                ),
            },
        })
    }

    fn call_function(&mut self, function: Function, arguments: Arguments) -> Result {
        let code = &function.code;
        self.spend(code.parameters.len() * (1 + arguments.keywords.len()))?;
        let receiver = function.class.and(arguments.positional.first().cloned());
        let names = self.bind(&function, arguments)?;
        let scope = self.new_scope(Some(function.scope));
        self.scopes[scope.0].names = names;
        let frame = Frame::new(
            code.name.clone(),
            code.file,
            scope,
            function.module,
            code.is_library,
        );
        let yielded = code.is_generator.then(|| Items::new(Vec::new()));
        let result = self.within(
            Frame {
                class: function.class,
                receiver,
                yielded: yielded.clone(),
                ..frame
            },
            |machine| match &code.body {
                Body::Expression(expression) => machine.evaluate(expression),
                Body::Block(statements) => {
                    let flow = machine.block(statements)?;
                    let flow =
                        machine.then(flow, |_| Ok(Flow::giving(Exit::Return, Val::None, None)));
                    match flow.map_err(|fault| machine.traced(fault, machine.frame.span.range))? {
                        flow if flow.always(Exit::Return) => Ok(flow.into_value()),
                        _ => fail!(SyntaxError, "'break' or 'continue' outside a loop"),
                    }
                }
            },
        );
        self.release_scope(scope);
        match yielded {
            Some(yielded) => result.and_then(|_| self.iterator(yielded)),
            None => result,
        }
    }
}
