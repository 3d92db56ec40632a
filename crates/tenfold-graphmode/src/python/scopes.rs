//! Variables and attributes, and the journal that lets control flow take back and join what a body wrote.

use std::collections::BTreeMap;

use ruff_python_ast::name::Name;

use super::{Machine, ScopeId, TensorId, Val};
use crate::fault::{Result, fail};
use crate::source::Span;

/// The variables of a call or module, or the attributes of an object or class.
#[derive(Default)]
pub struct Scope {
    pub names: BTreeMap<Name, Val>,
    pub parent: Option<ScopeId>,
    /// Whether a function was defined in it, which may outlive the call.
    pub is_captured: bool,
    pub is_class_body: bool,
}

/// Something that a program can change.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Name(ScopeId, Name),
    /// The elements of a tensor, which `+=` replaces for all of its aliases.
    Elements(TensorId),
}

/// The places that are older than a body, and that it changed.
pub struct Journal {
    scopes: usize,
    pub tensors: usize,
    /// What each held before, and the statement that last changed it.
    pub changes: BTreeMap<Place, (Option<Val>, Option<Span>)>,
}

impl Machine {
    pub fn new_scope(&mut self, parent: Option<ScopeId>) -> ScopeId {
        self.scopes.push(Scope {
            parent,
            ..Scope::default()
        });
        ScopeId(self.scopes.len() - 1)
    }

    /// Frees the scope of a call that has ended, unless a closure needs it.
    pub(super) fn release_scope(&mut self, scope: ScopeId) {
        match self.scopes[scope.0].is_captured {
            true => {}
            false if scope.0 + 1 == self.scopes.len() => self.scopes.truncate(scope.0),
            false => self.scopes[scope.0].names.clear(),
        }
    }

    pub fn own(&self, scope: ScopeId, name: &str) -> Option<Val> {
        self.scopes[scope.0].names.get(name).cloned()
    }

    pub fn own_names(&self, scope: ScopeId) -> Vec<(Name, Val)> {
        self.scopes[scope.0]
            .names
            .iter()
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    pub(super) fn scopes_from(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> + '_ {
        std::iter::successors(Some(scope), |scope| self.scopes[scope.0].parent)
    }

    pub(super) fn variable(&self, name: &Name) -> Result {
        let mut scope = Some(self.scope_of(name));
        while let Some(ScopeId(index)) = scope {
            if let Some(value) = self.scopes[index].names.get(name) {
                return usable(value.clone());
            }
            scope = self.scopes[index].parent;
        }
        fail!(
            NameError,
            "The name '{name}' is not defined, or is not supported in graph mode"
        )
    }

    /// The scope that an assignment to this name writes to.
    pub(super) fn scope_of(&self, name: &Name) -> ScopeId {
        self.frame
            .outer_names
            .get(name)
            .copied()
            .unwrap_or(self.frame.scope)
    }

    pub fn set_name(&mut self, scope: ScopeId, name: impl Into<Name>, value: Val) {
        self.write(Place::Name(scope, name.into()), Some(value));
    }

    pub fn read(&mut self, place: &Place) -> Option<Val> {
        match place {
            Place::Name(scope, name) => self.own(*scope, name),
            Place::Elements(id) => {
                Some(self.new_tensor(self.tensors[id.0].value, self.tensors[id.0].kind))
            }
        }
    }

    /// `None` unbinds a name.
    pub fn write(&mut self, place: Place, value: Option<Val>) {
        let is_older = self.journals.last().is_some_and(|journal| match &place {
            Place::Name(scope, _) => scope.0 < journal.scopes,
            Place::Elements(id) => id.0 < journal.tensors,
        });
        if is_older {
            let old = self.read(&place);
            let span = self.program_span();
            if let Some(journal) = self.journals.last_mut() {
                journal
                    .changes
                    .entry(place.clone())
                    .or_insert((old, None))
                    .1 = span;
            }
        }
        self.overwrite(place, value);
    }

    /// Writes without the journal.
    pub fn overwrite(&mut self, place: Place, value: Option<Val>) {
        match (place, value) {
            (Place::Name(scope, name), Some(value)) => {
                drop(self.scopes[scope.0].names.insert(name, value))
            }
            (Place::Name(scope, name), None) => drop(self.scopes[scope.0].names.remove(&name)),
            (Place::Elements(id), Some(Val::Tensor(new))) => {
                self.tensors[id.0].value = self.tensors[new.0].value
            }
            (Place::Elements(_), _) => {}
        }
    }

    pub fn open_journal(&mut self) {
        let scopes = self.scopes.len();
        let tensors = self.tensors.len();
        self.journals.push(Journal {
            scopes,
            tensors,
            changes: BTreeMap::new(),
        });
    }
}

/// A value that was read from a name.
pub fn usable(value: Val) -> Result {
    match value {
        Val::Poison(fault) => Err(Box::new((*fault).clone())),
        value => Ok(value),
    }
}
