//! Modules: the library's, and the Python files in the program's folder.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use ruff_python_ast as ast;
use tenfold_tensor::files::find_beside;

use super::{BUILTINS, Frame, Machine, ScopeId, Val};
use crate::fault::{Fault, Result, Severity, fail};
use crate::source::File;
use crate::{library, limits};

pub struct ModuleInfo {
    name: String,
    /// What a relative import starts from.
    package: String,
    is_library: bool,
    /// What its names stand for, if it could not be evaluated to its end.
    failure: Option<Val>,
}

impl Machine {
    /// Evaluates the builtins, and the classes of tensors.
    pub fn start(&mut self) -> Result<()> {
        self.load_library("builtins", BUILTINS)?;
        self.import("mindspore").map(drop)
    }

    pub fn read_source(&self, path: &Path) -> Result<File> {
        let mut text = String::new();
        let read = fs::File::open(path).and_then(|file| {
            file.take(limits::SOURCE_BYTES as u64 + 1)
                .read_to_string(&mut text)
        });
        match read {
            Ok(_) => Ok(File {
                name: path.display().to_string(),
                text,
            }),
            Err(cause) => fail!(OSError, "cannot read {}: {cause}", path.display()),
        }
    }

    /// Evaluates a module of the program.
    pub fn load_module(
        &mut self,
        name: &str,
        package: &str,
        file: Option<File>,
    ) -> Result<ScopeId> {
        let scope = self.new_scope(Some(BUILTINS));
        self.register(
            scope,
            ModuleInfo {
                name: name.into(),
                package: package.into(),
                is_library: false,
                failure: None,
            },
        );
        let Some(file) = file else { return Ok(scope) };
        file.check_size()?;
        if self.module_infos.len() > limits::FILES {
            return Err(Fault::limit(format!(
                "the program has over {} files",
                limits::FILES
            )));
        }
        self.spend(file.text.len() / 2)?;
        self.run_file(file.with_plain_breaks(), scope, false)?;
        Ok(scope)
    }

    fn register(&mut self, scope: ScopeId, info: ModuleInfo) {
        self.scopes[scope.0].is_captured = true;
        self.set_name(scope, "__name__", Val::str(&info.name));
        self.modules.insert(info.name.clone(), scope);
        self.module_infos.insert(scope, info);
    }

    fn load_library(&mut self, name: &str, scope: ScopeId) -> Result<()> {
        self.register(
            scope,
            ModuleInfo {
                name: name.into(),
                package: name.into(),
                is_library: true,
                failure: None,
            },
        );
        let mut files = library::sources(name).into_iter().flatten();
        files.try_for_each(|text| {
            self.run_file(
                File {
                    name: format!("<{name}>"),
                    text: text.to_string(),
                },
                scope,
                true,
            )
        })
    }

    fn run_file(&mut self, file: File, scope: ScopeId, is_library: bool) -> Result<()> {
        let index = self.files.len();
        self.files.push(file);
        let statements = self.files[index].parse(index)?;
        // A module's own code is ordinary Python, even if compiled code imports it.
        let was_compiling = std::mem::take(&mut self.is_compiling);
        let frame = Frame::new("<module>".into(), index, scope, scope, is_library);
        let outcome = self.within(frame, |machine| machine.block(&statements));
        self.is_compiling = was_compiling;
        outcome.map(drop)
    }

    /// `None` if there is no such module.
    pub fn import(&mut self, name: &str) -> Result<Option<ScopeId>> {
        self.spend(name.len())?;
        let name = library::canonical_name(name);
        if let Some((parent, _)) = name.rsplit_once('.')
            && !self.modules.contains_key(name)
            && self.nested(|machine| machine.import(parent))?.is_none()
        {
            return Ok(None);
        }
        if let Some(&scope) = self.modules.get(name) {
            return Ok(Some(scope));
        }
        if library::sources(name).is_some() {
            let scope = self.new_scope(Some(BUILTINS));
            return self.load_library(name, scope).map(|()| Some(scope));
        }
        self.spend(200)?;
        let stem: PathBuf = name.split('.').collect();
        let (path, package) = match (
            self.sibling(&stem.join("__init__.py")),
            self.sibling(&stem.with_extension("py")),
        ) {
            (Some(path), _) => (Some(path), name),
            (None, Some(path)) => (
                Some(path),
                name.rsplit_once('.').map_or("", |(package, _)| package),
            ),
            (None, None) if self.sibling(&stem).is_some_and(|path| path.is_dir()) => (None, name),
            (None, None) => return Ok(None),
        };
        for path in path.iter() {
            self.sources.add(path);
        }
        let file = path.map(|path| self.read_source(&path)).transpose()?;
        let scope = match self.load_module(name, package, file) {
            Ok(scope) => scope,
            Err(fault) => self.abandon(name, fault)?,
        };
        if let Some((parent, own_name)) = name.rsplit_once('.')
            && let Some(&parent) = self.modules.get(parent)
        {
            self.set_name(parent, own_name, Val::Module(scope));
        }
        Ok(Some(scope))
    }

    /// A package imports all of its modules, though a network needs few. So one that fails is an error only where its
    /// names are used. None of them can be trusted, since the rest of the module might have changed it.
    fn abandon(&mut self, name: &str, fault: Box<Fault>) -> Result<ScopeId> {
        let is_passed_on = fault.severity == Severity::Raised
            || matches!(
                &*fault.class,
                "ImportError" | "LimitError" | "RecursionError"
            );
        let Some(&scope) = self.modules.get(name).filter(|_| !is_passed_on) else {
            return Err(fault);
        };
        let failure = self.missing(&fault);
        for (name, value) in self.own_names(scope) {
            if name != "__all__" && !matches!(value, Val::Module(_)) {
                self.set_name(scope, name, failure.clone());
            }
        }
        if let Some(info) = self.module_infos.get_mut(&scope) {
            info.failure = Some(failure);
        }
        Ok(scope)
    }

    /// Fails if the module was abandoned.
    fn need_whole(&self, module: &Val) -> Result<()> {
        let Val::Module(scope) = module else {
            return Ok(());
        };
        let failure = self.module_infos[scope].failure.as_ref();
        failure.map_or(Ok(()), |failure| self.need(failure))
    }

    /// `sys.modules.get(name)`.
    pub fn loaded_module(&self, name: &str) -> Val {
        let scope = self.modules.get(library::canonical_name(name));
        scope.copied().map_or(Val::None, Val::Module)
    }

    /// A file or folder in the program's folder, or in that of the resolved program. A link that leads out is not
    /// followed.
    fn sibling(&self, relative: &Path) -> Option<PathBuf> {
        let program = self.program.as_ref()?;
        let real = find_beside(program, relative)
            .ok()
            .filter(|real| real.is_dir() || real.is_file())?;
        // Messages name the file as the user knows it.
        let given = program.with_file_name(relative);
        Some(if given.exists() { given } else { real })
    }

    /// A name that cannot be imported is an error only where it is used, since a script imports much that its network
    /// does not need.
    fn imported(&mut self, name: &str) -> Result {
        Ok(match self.import(name)? {
            Some(scope) => Val::Module(scope),
            None => self.missing(&Fault::unsupported(format!(
                "the module '{name}', which is not in the program's folder,"
            ))),
        })
    }

    pub(super) fn import_statement(&mut self, import: &ast::StmtImport) -> Result<()> {
        for alias in &import.names {
            let module = self.imported(&alias.name)?;
            // This form of import may be there only for the module's effects.
            self.need_whole(&module)?;
            let top = alias.name.split('.').next().unwrap_or_default();
            let (name, module) = match &alias.asname {
                Some(name) => (name.as_str(), module),
                None => (top, self.imported(top)?),
            };
            self.set_name(self.frame.scope, name, module);
        }
        Ok(())
    }

    pub(super) fn import_from(&mut self, import: &ast::StmtImportFrom) -> Result<()> {
        let package = self
            .module_infos
            .get(&self.frame.module)
            .map_or("", |info| &info.package);
        let mut path: Vec<&str> = package
            .split_terminator('.')
            .filter(|_| import.level > 0)
            .collect();
        let Some(kept) = path
            .len()
            .checked_sub(import.level.saturating_sub(1) as usize)
        else {
            fail!(
                ImportError,
                "this relative import leads out of the program's folder"
            )
        };
        path.truncate(kept);
        path.extend(import.module.as_deref());
        let path = path.join(".");
        let module = if path.is_empty() {
            Val::None
        } else {
            self.imported(&path)?
        };
        for alias in &import.names {
            let value = match (&module, alias.name.as_str()) {
                (&Val::Module(scope), "*") => {
                    self.import_all(scope)?;
                    continue;
                }
                (Val::Missing(_), "*") => return self.need(&module),
                (&Val::Module(scope), name) => match self.module_attribute(scope, name)? {
                    Some(value) => value,
                    None if self.module_infos[&scope].is_library => self.stand_in(scope, name)?,
                    None => fail!(ImportError, "cannot import name '{name}' from '{path}'"),
                },
                (Val::None, name) => self.imported(name)?,
                _ => module.clone(),
            };
            self.set_name(
                self.frame.scope,
                alias.asname.as_ref().unwrap_or(&alias.name).id.clone(),
                value,
            );
        }
        Ok(())
    }

    fn import_all(&mut self, module: ScopeId) -> Result<()> {
        let Some(listed) = self.own(module, "__all__") else {
            self.need_whole(&Val::Module(module))?;
            for (name, value) in self.own_names(module) {
                self.spend(1)?;
                if !name.starts_with('_') {
                    self.set_name(self.frame.scope, name, value);
                }
            }
            return Ok(());
        };
        for name in self.iterate(&listed)? {
            let name = self.text(&name)?;
            if let Some(value) = self.module_attribute(module, &name)? {
                self.set_name(self.frame.scope, name, value);
            }
        }
        Ok(())
    }

    pub(super) fn module_attribute(&mut self, module: ScopeId, name: &str) -> Result<Option<Val>> {
        if let Some(value) = self.own(module, name) {
            return Ok(Some(value));
        }
        // `getattr` can ask for any text, which must not become a path.
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Ok(None);
        }
        let inner = format!("{}.{name}", self.module_infos[&module].name);
        let inner = self.import(&inner)?.map(Val::Module);
        Ok(inner.or_else(|| self.module_infos[&module].failure.clone()))
    }

    /// What stands for a name that a module of the library lacks. The module's `_stand_in` may make a better one.
    pub(super) fn stand_in(&mut self, module: ScopeId, name: &str) -> Result {
        let info = &self.module_infos[&module];
        let cause = format!("module '{}' has no attribute '{name}'", info.name);
        if !info.is_library {
            return Err(Fault::new("AttributeError", cause));
        }
        let missing = self.missing(&Fault::new("AttributeError", cause + " that is supported"));
        match self.own(module, "_stand_in") {
            Some(make) => self.call_with(&make, vec![Val::str(name), missing]),
            None => self.passed_on(&[&missing]).map(|_| missing.clone()),
        }
    }
}
