//! Making a function of a `def` or a `lambda`.

use std::rc::Rc;

use ruff_python_ast::{self as ast, Parameters};
use ruff_text_size::TextRange;

use super::{Body, Code, Function};
use crate::fault::Result;
use crate::python::{Frame, FunctionId, Machine, Val};
use crate::source::Span;

impl Machine {
    pub fn define_function(&mut self, def: &ast::StmtFunctionDef) -> Result {
        self.define(&def.name.id, def.range, &def.parameters, || {
            Body::Block(def.body.to_vec())
        })
    }

    pub fn define_lambda(&mut self, lambda: &ast::ExprLambda) -> Result {
        let none = Parameters::default();
        let parameters = lambda.parameters.as_deref().unwrap_or(&none);
        self.define("<lambda>", lambda.range, parameters, || {
            Body::Expression((*lambda.body).clone())
        })
    }

    fn define(
        &mut self,
        name: &str,
        range: TextRange,
        parameters: &Parameters,
        body: impl Fn() -> Body,
    ) -> Result {
        self.spend(8 + parameters.len())?;
        let Frame {
            span: Span { file, .. },
            is_library,
            class,
            module,
            mut scope,
            ..
        } = self.frame;
        let code = match self.codes.get(&Span { file, range }) {
            Some(code) => code.clone(),
            None => {
                self.spend(usize::from(range.len()) / 4)?;
                let name = match class.filter(|_| self.scopes[scope.0].is_class_body) {
                    Some(class) => format!("{}.{name}", self.classes[class.0].name).into(),
                    None => name.into(),
                };
                Rc::new(Code {
                    name,
                    parameters: parameters.clone(),
                    body: body(),
                    file,
                    is_library,
                })
            }
        };
        self.codes.insert(Span { file, range }, code.clone());
        let defaults = parameters.iter_non_variadic_params();
        let defaults = defaults.map(|parameter| {
            parameter
                .default()
                .map(|value| self.evaluate(value))
                .transpose()
        });
        let defaults = defaults.collect::<Result<_>>()?;
        scope = self
            .scopes_from(scope)
            .find(|scope| !self.scopes[scope.0].is_class_body)
            .unwrap_or(module);
        for captured in self.scopes_from(scope).collect::<Vec<_>>() {
            self.scopes[captured.0].is_captured = true;
        }
        self.functions.push(Function {
            code,
            defaults,
            scope,
            module,
            class,
        });
        Ok(Val::Function(FunctionId(self.functions.len() - 1)))
    }
}
