//! Generator functions. One runs to its end when it is called, and gives an iterator over what it yielded.

use ruff_python_ast::visitor::{Visitor, walk_expr, walk_stmt};
use ruff_python_ast::{Expr, Stmt};

use crate::fault::{Fault, Result};
use crate::python::{Items, Machine, Val};

/// Whether a function with this body is a generator.
pub fn yields(body: &[Stmt]) -> bool {
    let mut search = YieldSearch { is_found: false };
    search.visit_body(body);
    search.is_found
}

struct YieldSearch {
    is_found: bool,
}

impl Visitor<'_> for YieldSearch {
    fn visit_stmt(&mut self, statement: &Stmt) {
        if !statement.is_function_def_stmt() {
            walk_stmt(self, statement);
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        self.is_found |= matches!(expression, Expr::Yield(_) | Expr::YieldFrom(_));
        walk_expr(self, expression);
    }
}

impl Machine {
    pub fn yield_all(&mut self, values: Vec<Val>) -> Result {
        let Some(yielded) = self.frame.yielded.clone().filter(|_| !self.is_compiling) else {
            return Err(Fault::unsupported(
                "'yield' in compiled code or in a lambda",
            ));
        };
        if yielded.len() + values.len() > crate::limits::ITEMS {
            self.allocate(yielded.len() + values.len())?;
        }
        yielded.edit().extend(values);
        Ok(Val::None)
    }

    pub(super) fn iterator(&mut self, yielded: Items) -> Result {
        let class = Val::Class(self.builtin_class("iter")?);
        self.call_with(&class, vec![Val::List(yielded)])
    }
}
