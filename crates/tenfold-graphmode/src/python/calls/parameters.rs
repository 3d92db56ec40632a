//! Binding a call's arguments to a function's parameters.

use std::collections::BTreeMap;

use ruff_python_ast::name::Name;
use ruff_python_ast::{Parameter, ParameterWithDefault};

use super::{Arguments, Code, Function};
use crate::fault::{Fault, Result, fail};
use crate::python::{FunctionId, Machine, Val};

impl Machine {
    pub(super) fn bind(
        &mut self,
        function: &Function,
        arguments: Arguments,
    ) -> Result<BTreeMap<Name, Val>> {
        let Code {
            name,
            parameters,
            is_library,
            ..
        } = &*function.code;
        let is_compiled = self.is_compiling && !is_library;
        let has_defaults = function.defaults.iter().any(Option::is_some);
        let miscount = |cause| {
            Fault::new(
                if is_compiled && has_defaults {
                    "RuntimeError"
                } else {
                    "TypeError"
                },
                cause,
            )
        };

        let given = arguments.positional.len();
        let mut positional = arguments.positional.into_iter();
        let mut names = BTreeMap::new();
        for (parameter, value) in parameters
            .posonlyargs
            .iter()
            .chain(&parameters.args)
            .zip(positional.by_ref())
        {
            names.insert(parameter.name().id.clone(), value);
        }
        match &parameters.vararg {
            Some(rest) => {
                drop(names.insert(rest.name.id.clone(), Val::tuple(positional.collect())))
            }
            None if positional.len() == 0 => {}
            None => {
                let most = given - positional.len();
                return Err(miscount(format!(
                    "{name}() takes {most} positional arguments, but {given} were given"
                )));
            }
        }
        let mut others = Vec::new();
        for (key, value) in arguments.keywords {
            if parameters
                .args
                .iter()
                .chain(&parameters.kwonlyargs)
                .any(|parameter| parameter.name().id == key)
            {
                if names.insert(key.clone(), value).is_some() {
                    fail!(
                        TypeError,
                        "{name}() got multiple values for argument '{key}'"
                    );
                }
            } else if parameters.kwarg.is_some() {
                others.extend([Val::str(&key), value]);
            } else if is_compiled {
                fail!(
                    RuntimeError,
                    "{name}() got an unexpected keyword argument '{key}'"
                );
            } else {
                fail!(
                    TypeError,
                    "{name}() got an unexpected or unsupported keyword argument '{key}'"
                );
            }
        }
        if let Some(rest) = &parameters.kwarg {
            names.insert(rest.name.id.clone(), self.new_dict(others)?);
        }
        for (parameter, default) in parameters
            .iter_non_variadic_params()
            .zip(function.defaults.iter())
        {
            let key = &parameter.name().id;
            if !names.contains_key(key) {
                let default = default
                    .clone()
                    .ok_or_else(|| miscount(format!("{name}() lacks the argument '{key}'")))?;
                names.insert(key.clone(), default);
            }
        }
        Ok(names)
    }

    /// A tuple for each parameter: its name, its kind as `inspect` numbers them, and its default if it has one.
    pub fn signature(&mut self, id: FunctionId) -> Result {
        let Function { code, defaults, .. } = self.functions[id.0].clone();
        self.spend(code.parameters.len() * 4)?;
        let parameters = &code.parameters;
        let named = |list: &[ParameterWithDefault]| {
            list.iter()
                .map(|parameter| parameter.name().id.clone())
                .collect()
        };
        let variadic =
            |rest: Option<&Parameter>| rest.iter().map(|rest| rest.name.id.clone()).collect();
        let kinds: [(Vec<Name>, bool); 5] = [
            (named(&parameters.posonlyargs), true),
            (named(&parameters.args), true),
            (variadic(parameters.vararg.as_deref()), false),
            (named(&parameters.kwonlyargs), true),
            (variadic(parameters.kwarg.as_deref()), false),
        ];
        let mut defaults = defaults.iter().cloned();
        let mut entries = Vec::new();
        for (kind, (names, takes_defaults)) in (0..).zip(kinds) {
            for name in names {
                let mut entry = vec![Val::str(&name), Val::Int(kind)];
                if takes_defaults {
                    entry.extend(defaults.next().flatten());
                }
                entries.push(Val::tuple(entry));
            }
        }
        Ok(Val::tuple(entries))
    }

    /// Whether a function or method has `*args`, but no `**kwargs`.
    pub fn takes_only_unnamed_extras(&self, callee: &Val) -> bool {
        let function = callee.parts().map_or(callee.clone(), |parts| parts.get(0));
        match function {
            Val::Function(id) => {
                let parameters = &self.functions[id.0].code.parameters;
                parameters.vararg.is_some()
                    && parameters.kwarg.is_none()
                    && parameters.kwonlyargs.is_empty()
            }
            _ => false,
        }
    }

    /// The parameters that a call can fill by position, each with whether it has a default.
    pub fn positional_parameters(&self, callee: &Val) -> Vec<(String, bool)> {
        let (function, bound) = match callee {
            Val::Method(parts) => (parts.get(0), 1),
            _ => (callee.clone(), 0),
        };
        let Val::Function(id) = function else {
            return Vec::new();
        };
        let parameters = &self.functions[id.0].code.parameters;
        let parameters = parameters
            .posonlyargs
            .iter()
            .chain(&parameters.args)
            .skip(bound);
        parameters
            .map(|parameter| (parameter.name().to_string(), parameter.default.is_some()))
            .collect()
    }
}
