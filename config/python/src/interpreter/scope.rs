//! Where names live.

use std::cell::RefCell;
use std::rc::Rc;

use super::exception::{NAME_ERROR, SYNTAX_ERROR, UNBOUND_LOCAL_ERROR};
use super::source::{Location, Source};
use super::{Dict, Gc, Res, Vm, builtins, error};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Module,
    Function,
    /// Its names are hidden from the functions defined in it.
    Class,
    /// `:=` assigns outside it.
    Comprehension,
}

pub(super) struct Scope {
    pub kind: Kind,
    pub names: Gc<Dict>,
    pub globals: Gc<Dict>,
    pub parent: Option<Gc<Scope>>,
    pub file: Rc<str>,
    pub source: &'static Source,
    /// The names that are local even before they have a value.
    pub assigned: &'static [String],
    /// Where the names in `global` and `nonlocal` statements live.
    redirected: RefCell<Vec<(&'static str, Gc<Dict>)>>,
}

impl Scope {
    pub fn module(file: Rc<str>, source: &'static Source, globals: Gc<Dict>) -> Gc<Self> {
        let (kind, names) = (Kind::Module, globals.clone());
        Gc::new(Self {
            kind,
            names,
            globals,
            parent: None,
            file,
            source,
            assigned: &[],
            redirected: RefCell::default(),
        })
    }

    pub fn inside(parent: &Gc<Self>, kind: Kind) -> Self {
        Self {
            kind,
            names: Dict::empty(),
            globals: parent.globals.clone(),
            parent: Some(parent.clone()),
            file: parent.file.clone(),
            source: parent.source,
            assigned: &[],
            redirected: RefCell::default(),
        }
    }

    /// This scope, for code handed to `eval` or `exec`.
    pub fn running(self, file: Rc<str>, source: &'static Source, names: Gc<Dict>) -> Self {
        Self {
            file,
            source,
            names,
            ..self
        }
    }

    pub fn outward(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    /// The namespace that assigning to `name` changes.
    pub fn home_of(&self, name: &str) -> Gc<Dict> {
        let redirected = self.redirected.borrow();
        redirected
            .iter()
            .find(|(known, _)| *known == name)
            .map_or(&self.names, |(_, home)| home)
            .clone()
    }

    pub fn declare_global(&self, name: &'static str) {
        self.redirect(name, self.globals.clone());
    }

    pub fn declare_nonlocal(&self, name: &'static str) -> Res<()> {
        let mut functions = self
            .outward()
            .skip(1)
            .filter(|scope| scope.kind == Kind::Function);
        let owner = functions.find(|scope| scope.names.get(name).is_some() || scope.assigns(name));
        let owner = owner.ok_or_else(|| {
            error(
                &SYNTAX_ERROR,
                format!("no binding for nonlocal '{name}' found"),
            )
        })?;
        self.redirect(name, owner.home_of(name));
        Ok(())
    }

    fn redirect(&self, name: &'static str, home: Gc<Dict>) {
        let mut redirected = self.redirected.borrow_mut();
        redirected.retain(|(known, _)| *known != name);
        redirected.push((name, home));
    }

    fn assigns(&self, name: &str) -> bool {
        self.assigned.iter().any(|known| known == name)
    }
}

impl Vm {
    pub(super) fn load_name(&mut self, innermost: &Scope, name: &str) -> Res {
        for (level, scope) in innermost.outward().enumerate() {
            if level > 0 && scope.kind == Kind::Class {
                continue;
            }
            let home = scope.home_of(name);
            if let Some(value) = home.get(name) {
                return Ok(value);
            }
            if scope.assigns(name) && home.address() == scope.names.address() {
                return Err(error(
                    &UNBOUND_LOCAL_ERROR,
                    format!("local variable '{name}' has no value yet"),
                ));
            }
        }
        builtins::find(self, name)?
            .ok_or_else(|| error(&NAME_ERROR, format!("name '{name}' is not defined")))
    }

    /// Runs code of `scope` as one entry of the traceback.
    pub(super) fn in_call<T>(
        &mut self,
        scope: &Scope,
        name: &'static str,
        run: impl FnOnce(&mut Self) -> Res<T>,
    ) -> Res<T> {
        self.calls
            .push(Location::new(scope.file.clone(), scope.source, name));
        let result = self
            .nested(run)
            .map_err(|raised| raised.located(&self.calls));
        self.calls.pop();
        result
    }
}
