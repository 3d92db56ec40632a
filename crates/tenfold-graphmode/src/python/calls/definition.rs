//! Making a function of a `def` or a `lambda`.

use std::rc::Rc;

use ruff_python_ast::{self as ast, Parameters};
use ruff_text_size::TextRange;

use super::generators::yields;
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

    pub fn function_attribute(&self, id: FunctionId, name: &str) -> Option<Val> {
        let function = &self.functions[id.0];
        let set = function.attributes.and_then(|scope| self.own(scope, name));
        set.or_else(|| match name {
            "__name__" => function.code.name.rsplit('.').next().map(Val::str),
            "__qualname__" => Some(Val::Str(function.code.name.clone())),
            "__module__" => self.own(function.module, "__name__"),
            _ => None,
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
                let body = body();
                Rc::new(Code {
                    name,
                    parameters: parameters.clone(),
                    is_generator: matches!(&body, Body::Block(statements) if yields(statements)),
                    body,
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
            attributes: None,
        });
        Ok(Val::Function(FunctionId(self.functions.len() - 1)))
    }
}
