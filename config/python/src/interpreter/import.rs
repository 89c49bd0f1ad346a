//! Modules: the native ones, and Python files found on `sys.path`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ruff_python_ast as ast;

use super::exception::{IMPORT_ERROR, MODULE_NOT_FOUND_ERROR, SYNTAX_ERROR, UNSUPPORTED};
use super::scope::Scope;
use super::source::MAX_SOURCE_BYTES;
use super::stdlib::is_standard;
use super::table::is_computed;
use super::{
    Args, Dict, Gaps, Gc, MissingModule, Raised, Res, Table, Value, Vm, error, os_error,
    unsupported,
};

/// A native module's state is its table.
pub(super) static MODULE: Table = Table::class("module", &[]);

/// Modules that Python lacks too on our platforms, so that falling back from them is no news.
const ABSENT_MODULES: [&str; 10] = [
    "winreg",
    "_winreg",
    "msvcrt",
    "win32api",
    "StringIO",
    "cStringIO",
    "ConfigParser",
    "commands",
    "urllib2",
    "__builtin__",
];

/// The only members of native modules that a config may assign to. Our own code would not see
/// any other change.
const ASSIGNABLE: [&str; 2] = ["sys.path", "sys.dont_write_bytecode"];

impl Vm {
    /// Reads a Python file as its author meant it, whichever editor saved it.
    pub fn read_source(&self, file: &str) -> Res<String> {
        let mut bytes = Vec::new();
        std::fs::File::open(self.on_disk(file))
            .and_then(|opened| {
                opened
                    .take(MAX_SOURCE_BYTES as u64 + 1)
                    .read_to_end(&mut bytes)
            })
            .map_err(|cause| os_error(&cause, file))?;
        let text = String::from_utf8_lossy(&bytes);
        // Such bytes are harmless in a comment, where they usually are.
        let mut lines = text
            .lines()
            .map(|line| line.split('#').next().unwrap_or(line));
        if std::str::from_utf8(&bytes).is_err()
            && let Some(index) = lines.position(|code| code.contains('\u{fffd}'))
        {
            return Err(error(
                &SYNTAX_ERROR,
                format!("{file}:{}: the file is not UTF-8", index + 1),
            ));
        }
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }

    /// Runs `text`, which came from `file`, as a module with these globals.
    pub fn run(&mut self, file: &str, text: &str, globals: &Gc<Dict>) -> Res<()> {
        let file: Rc<str> = file.into();
        let source = self.parse(&file, text)?;
        globals.set("__file__", Value::Str(file.clone()));
        let scope = Scope::module(file, source, globals.clone());
        // A file that is sure to need another Python stops before it has done anything.
        if let Some(import) = source.body.iter().find(|it| self.imports_what_we_lack(it)) {
            self.run_body(&scope, "<module>", std::slice::from_ref(import))?;
        }
        self.run_body(&scope, "<module>", &source.body)
    }

    /// Whether the statement imports a module of Python's own that is not native here.
    fn imports_what_we_lack(&self, statement: &ast::Stmt) -> bool {
        let is_lacking = |name: &str| {
            let top = name.split('.').next().unwrap_or(name);
            is_standard(top) && !self.native_modules.iter().any(|table| table.name == top)
        };
        match statement {
            ast::Stmt::Import(node) => node.names.iter().any(|alias| is_lacking(&alias.name)),
            ast::Stmt::ImportFrom(node) if node.level == 0 => {
                node.module.as_ref().is_some_and(|name| is_lacking(name))
            }
            _ => false,
        }
    }

    /// The modules that have been imported. Python's `sys.modules` holds many more, so to read
    /// that is unsupported.
    fn modules(&mut self) -> Value {
        self.shared("sys.modules", || Value::Dict(Dict::empty()))
    }

    /// `sys.path`, which starts as `PYTHONPATH`.
    pub fn search_path(&mut self) -> Value {
        let folders = self.variable("PYTHONPATH").unwrap_or_default();
        self.shared("sys.path", || {
            Value::list(folders.split(':').filter(|folder| !folder.is_empty()))
        })
    }

    pub fn import(&mut self, name: &str) -> Res {
        self.optional_import(name)?
            .ok_or_else(|| self.lack_of(name))
    }

    pub fn optional_import(&mut self, name: &str) -> Res<Option<Value>> {
        let modules = self.modules().dict()?.clone();
        if let Some(module) = modules.get(name) {
            return Ok(Some(module));
        }
        if let Some(table) = self.native_modules.iter().find(|table| table.name == name) {
            let module = Value::with_state(&MODULE, *table);
            module.attributes()?.set("__name__", name);
            modules.set(name, module.clone());
            return Ok(Some(module));
        }
        let (package, last) = match name.rsplit_once('.') {
            Some((package, last)) => match self.nested(|vm| vm.optional_import(package))? {
                Some(package) => (Some(package), last),
                None => return Ok(None),
            },
            None => (None, name),
        };
        let folders = package
            .as_ref()
            .map_or_else(|| self.search_path(), |package| package.field("__path__"));
        let Some((file, folder)) = self.locate_module(&folders, last, package.is_none())? else {
            return Ok(None);
        };
        let module = Value::object(
            &MODULE,
            [
                ("__name__", name.into()),
                (
                    "__path__",
                    folder.map(|folder| Value::list([folder])).into(),
                ),
            ],
        );
        modules.set(name, module.clone());
        if let Some(file) = file {
            let file = file.to_string_lossy();
            let globals = module.attributes()?;
            let ran = self
                .read_source(&file)
                .and_then(|text| self.run(&file, &text, globals));
            ran.inspect_err(|_| drop(modules.unset(name)))?;
        }
        if let Some(package) = package {
            package.attributes()?.set(last, module.clone());
        }
        Ok(Some(module))
    }

    /// A module's file, and its folder if it is a package. A plain folder is a package with no file.
    fn locate_module(
        &mut self,
        folders: &Value,
        name: &str,
        is_top: bool,
    ) -> Res<Option<(Option<PathBuf>, Option<PathBuf>)>> {
        let mut plain_folder = None;
        let folders = if folders.is_none() {
            Vec::new()
        } else {
            self.collect(folders)?
        };
        // Python ignores entries that are not strings.
        for folder in folders.iter().filter_map(|folder| folder.str().ok()) {
            let package = self.working_dir.join(folder).join(name);
            let (init, file) = (package.join("__init__.py"), package.with_extension("py"));
            if init.is_file() {
                return Ok(Some((Some(init), Some(package))));
            } else if file.is_file() {
                return Ok(Some((Some(file), None)));
            } else if package.is_dir() {
                plain_folder.get_or_insert((None, Some(package)));
            }
        }
        let importer = self
            .calls
            .last()
            .filter(|_| is_top)
            .map(|call| Path::new(&*call.file));
        let beside = importer
            .map(|file| file.with_file_name(format!("{name}.py")))
            .filter(|file| file.is_absolute() && file.is_file());
        Ok(plain_folder.or(beside.map(|file| (Some(file), None))))
    }

    pub(super) fn import_statement(&mut self, scope: &Scope, node: &ast::StmtImport) -> Res<()> {
        for alias in &node.names {
            let module = self.import(&alias.name)?;
            let top = alias.name.split('.').next().unwrap_or_default();
            match &alias.asname {
                Some(name) => scope.home_of(name).set(name, module),
                None => scope.home_of(top).set(top, self.import(top)?),
            }
        }
        Ok(())
    }

    pub(super) fn import_from(&mut self, scope: &Scope, node: &ast::StmtImportFrom) -> Res<()> {
        let module_name = absolute_name(scope, node)?;
        let module = self.import(&module_name)?;
        for alias in &node.names {
            let name = alias.name.as_str();
            if name == "*" {
                return self.import_all(scope, &module);
            }
            let full_name = format!("{module_name}.{name}");
            if let Ok(table) = module.state::<&'static Table>()
                && matches!(table.gaps, Gaps::Sample)
                && table.find(name).is_none()
            {
                self.import(&full_name)?;
            }
            let value = match self.optional_attribute(&module, name)? {
                Some(value) => Some(value),
                None => self.optional_import(&full_name)?,
            };
            let value = value.ok_or_else(|| {
                error(
                    &IMPORT_ERROR,
                    format!("cannot import name '{name}' from '{module_name}'"),
                )
            })?;
            let bound = alias.asname.as_ref().unwrap_or(&alias.name);
            scope.home_of(bound).set(bound, value);
        }
        Ok(())
    }

    fn import_all(&mut self, scope: &Scope, module: &Value) -> Res<()> {
        let names = match (module.state::<&'static Table>(), module.field("__all__")) {
            (Ok(table), _) => table
                .members
                .iter()
                .map(|member| super::table::name_of(member).into())
                .collect(),
            (_, Value::None) => module
                .attributes()?
                .keys()
                .into_iter()
                .filter(|name| name.str().is_ok_and(|name| !name.starts_with('_')))
                .collect(),
            (_, all) => self.collect(&all)?,
        };
        for name in names {
            scope
                .names
                .set(name.str()?, self.attribute(module, name.str()?)?);
        }
        Ok(())
    }

    /// A member that is not among the module object's own attributes.
    pub(super) fn module_member(&mut self, module: &Value, name: &str) -> Res<Option<Value>> {
        let Ok(table) = module.state::<&'static Table>() else {
            return Ok(None);
        };
        let full_name = format!("{}.{name}", table.name);
        match table.find(name) {
            Some(member) if is_computed(member) => member.1(self, Args::default()).map(Some),
            Some(member) => Ok(Some(Value::Native(member))),
            None => match self.optional_import(&full_name)? {
                None if table.has_gap(name) => Err(unsupported(full_name)),
                submodule => Ok(submodule),
            },
        }
    }

    pub(super) fn set_module_member(
        &mut self,
        module: &Value,
        name: &str,
        value: Value,
    ) -> Res<()> {
        let Ok(table) = module.state::<&'static Table>() else {
            module.attributes()?.set(name, value);
            return Ok(());
        };
        let full_name = format!("{}.{name}", table.name);
        let known = ASSIGNABLE.into_iter().find(|known| *known == full_name);
        self.share(
            known.ok_or_else(|| unsupported(format!("replacing {full_name}")))?,
            value,
        );
        Ok(())
    }

    /// Whether importing would find the module.
    pub fn has_module(&mut self, name: &str) -> Res<bool> {
        let folders = self.search_path();
        let found = self.native_modules.iter().any(|table| table.name == name)
            || if name.contains('.') {
                self.optional_import(name)?.is_some()
            } else {
                self.locate_module(&folders, name, true)?.is_some()
            };
        if !found {
            let lack = self.lack_of(name);
            if !lack.is_catchable() {
                return Err(lack);
            }
            self.disclose_missing_module(&lack.located(&self.calls));
        }
        Ok(found)
    }

    /// What a failed import raises. A script must not go on without a module that Python is sure
    /// to have, so it can catch only the lack of a package that may well not be installed.
    fn lack_of(&self, name: &str) -> Raised {
        let top = name.split('.').next();
        if is_standard(name) || self.own_modules.iter().any(|it| Some(it.name) == top) {
            return error(
                &UNSUPPORTED,
                format!("litrun has no Python module '{name}'"),
            );
        }
        let message =
            format!("No module named '{name}' (litrun's own evaluator has only some modules)");
        error(&MODULE_NOT_FOUND_ERROR, message).with("name", name)
    }

    /// Records that a script has caught the lack of a module, which a real Python might have had.
    pub(super) fn disclose_missing_module(&mut self, raised: &Raised) {
        if let Some(missing) = raised.missing_module()
            && !self.missing_modules.contains(&missing)
        {
            self.missing_modules.push(missing);
        }
    }
}

impl Raised {
    /// The module whose lack this is about, unless Python would lack it too.
    pub fn missing_module(&self) -> Option<MissingModule> {
        let name = self.exception().field("name").str().ok()?.to_owned();
        (self.is(&MODULE_NOT_FOUND_ERROR) && !ABSENT_MODULES.contains(&&*name)).then(|| {
            let place = self.origin();
            MissingModule { name, place }
        })
    }
}

/// The module that `from … import` names, with any leading dots resolved.
fn absolute_name(scope: &Scope, node: &ast::StmtImportFrom) -> Res<String> {
    let own_name = scope.globals.get("__name__").unwrap_or_else(|| "".into());
    let mut parts = Vec::new();
    if node.level > 0 {
        parts.extend(own_name.str()?.split('.'));
        let is_package = scope
            .globals
            .get("__path__")
            .is_some_and(|path| path.truth());
        parts.truncate((parts.len() + usize::from(is_package)).saturating_sub(node.level as usize));
        if parts.is_empty() {
            return Err(error(
                &IMPORT_ERROR,
                "attempted relative import with no known parent package",
            ));
        }
    }
    parts.extend(node.module.as_deref());
    Ok(parts.join("."))
}
