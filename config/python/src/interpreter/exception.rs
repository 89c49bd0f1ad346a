//! Exceptions: the built-in classes, raising one, and reporting one that nothing caught.

use std::fmt::Write;
use std::io;

use super::source::Location;
use super::{Gaps, Place, Table, Value, Vm};
use crate::host::MAX_READ_BYTES;

pub type Res<T = Value> = Result<T, Raised>;

/// An exception on its way up.
#[derive(Clone)]
pub struct Raised(Box<(Value, Vec<Location>)>);

impl Raised {
    pub fn new(exception: Value) -> Self {
        Self(Box::new((exception, Vec::new())))
    }

    pub fn exception(&self) -> &Value {
        &self.0.0
    }

    pub fn is(&self, class: &'static Table) -> bool {
        self.exception().is_instance(&Value::Type(class))
    }

    /// Whether `except`, `finally` and `with` see it. They never see our own gaps and limits.
    pub fn is_catchable(&self) -> bool {
        self.is(&BASE_EXCEPTION)
    }

    /// Whether Python has something here that this interpreter lacks.
    pub fn is_unsupported(&self) -> bool {
        self.is(&UNSUPPORTED)
    }

    /// Whether the script went past one of this interpreter's limits.
    pub fn is_limit(&self) -> bool {
        self.is(&LIMIT)
    }

    /// Adds an attribute to the exception.
    pub fn with(self, name: &str, value: impl Into<Value>) -> Self {
        if let Ok(attributes) = self.exception().attributes() {
            attributes.set(name, value);
        }
        self
    }

    /// Records where it was raised, the first time this is called.
    pub(super) fn located(mut self, calls: &[Location]) -> Self {
        if self.0.1.is_empty() {
            self.0.1 = calls.to_vec();
        }
        self
    }

    /// The statement that raised it.
    pub fn origin(&self) -> Option<Place> {
        self.0.1.last().map(Location::place)
    }
}

pub fn error(class: &'static Table, message: impl Into<Value>) -> Raised {
    Raised::new(Value::object(
        class,
        [("args", Value::tuple([message.into()]))],
    ))
}

/// Python has `what`, and we do not.
pub fn unsupported(what: impl AsRef<str>) -> Raised {
    error(
        &UNSUPPORTED,
        format!("litrun does not support {}", what.as_ref()),
    )
}

pub fn limit(message: impl Into<Value>) -> Raised {
    error(&LIMIT, message)
}

/// The host wants the script to stop.
pub(super) fn cancelled() -> Raised {
    error(&CANCELLED, "the config was not finished")
}

/// What a failure to read, write or wait means.
pub(super) fn stream_error(cause: io::Error) -> Raised {
    match (cause.kind(), cause.raw_os_error()) {
        (io::ErrorKind::Interrupted, None) => cancelled(),
        (io::ErrorKind::FileTooLarge, None) => limit(format!(
            "a config may read {} MiB from one file or program",
            MAX_READ_BYTES >> 20
        )),
        _ => os_error(&cause, "<stream>"),
    }
}

/// The `OSError` that Python raises when a call on `path` fails.
pub fn os_error(cause: &io::Error, path: &str) -> Raised {
    let class = match cause.kind() {
        io::ErrorKind::NotFound => &FILE_NOT_FOUND_ERROR,
        io::ErrorKind::AlreadyExists => &FILE_EXISTS_ERROR,
        io::ErrorKind::PermissionDenied => &PERMISSION_ERROR,
        io::ErrorKind::IsADirectory => &IS_A_DIRECTORY_ERROR,
        io::ErrorKind::NotADirectory => &NOT_A_DIRECTORY_ERROR,
        _ => &OS_ERROR,
    };
    let (number, reason) = (cause.raw_os_error().unwrap_or(0), reason_of(cause));
    error(class, "")
        .with(
            "args",
            Value::tuple([number.into(), reason.as_str().into()]),
        )
        .with("errno", number)
        .with("strerror", reason)
        .with("filename", path)
}

/// The C library's words for an error.
pub fn reason_of(cause: &io::Error) -> String {
    let text = cause.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}

impl Vm {
    /// `Class: message`.
    pub fn summary(&mut self, raised: &Raised) -> String {
        let class = raised.exception().type_name();
        match self.str_of(raised.exception()) {
            Ok(text) if !text.is_empty() => format!("{class}: {text}"),
            _ => class,
        }
    }

    /// The place and the cause on one line, then the calls that led there.
    pub fn report(&mut self, raised: &Raised) -> String {
        const SHOWN_CALLS: usize = 20;
        self.renew_limits();
        let summary = self.summary(raised);
        let Some(origin) = raised.origin() else {
            return summary;
        };
        let mut text = format!("{origin}: {summary}\nTraceback (most recent call last):");
        let calls = &raised.0.1;
        let hidden = calls.len().saturating_sub(SHOWN_CALLS);
        if hidden > 0 {
            let _ = write!(text, "\n  [{hidden} earlier calls]");
        }
        for call in &calls[hidden..] {
            let _ = write!(text, "\n{}", call.in_traceback());
        }
        text
    }
}

static DESCRIBED: Table = Table::class(
    "exception",
    &[
        ("__init__(self, *)", |_, a| {
            a[0].attributes()?.set("args", Value::tuple(a.rest.clone()));
            Ok(Value::None)
        }),
        ("__str__(self)", |vm, a| {
            let args = a[0].field("args");
            Ok(match &vm.collect(&args)?[..] {
                [] => String::new(),
                [number, reason] if a[0].is_a(&OS_ERROR) => {
                    let text = format!("[Errno {}] {}", vm.str_of(number)?, vm.str_of(reason)?);
                    match a[0].field("filename") {
                        Value::None => text,
                        name => format!("{text}: {}", vm.repr_of(&name)?),
                    }
                }
                [key] if a[0].is_instance(&Value::Type(&KEY_ERROR)) => vm.repr_of(key)?,
                [message] => vm.str_of(message)?,
                _ => vm.repr_of(&args)?,
            }
            .into())
        }),
        ("__repr__(self)", |vm, a| {
            let args = vm.repr_of(&a[0].field("args"))?;
            let args = args
                .strip_suffix(",)")
                .map_or(args.clone(), |only| format!("{only})"));
            Ok((a[0].type_name() + &args).into())
        }),
    ],
);

pub const fn exception_class(name: &'static str, base: &'static Table) -> Table {
    Table::class(name, &[])
        .extending(base)
        .with_gaps(Gaps::Only(
            "with_traceback add_note errno strerror filename code name msg",
        ))
}

pub(super) static UNSUPPORTED: Table = exception_class("unsupported Python", &DESCRIBED);
static CANCELLED: Table = exception_class("interrupted", &DESCRIBED);
static LIMIT: Table = exception_class("limit reached", &DESCRIBED);

macro_rules! exceptions {
    ($($table:ident $name:literal $base:ident,)*) => {
        $(pub static $table: Table = exception_class($name, &$base);)*
        pub(super) static EXCEPTIONS: &[&Table] = &[$(&$table),*];
    };
}

exceptions! {
    BASE_EXCEPTION "BaseException" DESCRIBED,
    SYSTEM_EXIT "SystemExit" BASE_EXCEPTION,
    KEYBOARD_INTERRUPT "KeyboardInterrupt" BASE_EXCEPTION,
    EXCEPTION "Exception" BASE_EXCEPTION,
    ARITHMETIC_ERROR "ArithmeticError" EXCEPTION,
    OVERFLOW_ERROR "OverflowError" ARITHMETIC_ERROR,
    ZERO_DIVISION_ERROR "ZeroDivisionError" ARITHMETIC_ERROR,
    ASSERTION_ERROR "AssertionError" EXCEPTION,
    ATTRIBUTE_ERROR "AttributeError" EXCEPTION,
    EOF_ERROR "EOFError" EXCEPTION,
    IMPORT_ERROR "ImportError" EXCEPTION,
    MODULE_NOT_FOUND_ERROR "ModuleNotFoundError" IMPORT_ERROR,
    LOOKUP_ERROR "LookupError" EXCEPTION,
    INDEX_ERROR "IndexError" LOOKUP_ERROR,
    KEY_ERROR "KeyError" LOOKUP_ERROR,
    NAME_ERROR "NameError" EXCEPTION,
    UNBOUND_LOCAL_ERROR "UnboundLocalError" NAME_ERROR,
    OS_ERROR "OSError" EXCEPTION,
    FILE_EXISTS_ERROR "FileExistsError" OS_ERROR,
    FILE_NOT_FOUND_ERROR "FileNotFoundError" OS_ERROR,
    IS_A_DIRECTORY_ERROR "IsADirectoryError" OS_ERROR,
    NOT_A_DIRECTORY_ERROR "NotADirectoryError" OS_ERROR,
    PERMISSION_ERROR "PermissionError" OS_ERROR,
    TIMEOUT_ERROR "TimeoutError" OS_ERROR,
    RUNTIME_ERROR "RuntimeError" EXCEPTION,
    NOT_IMPLEMENTED_ERROR "NotImplementedError" RUNTIME_ERROR,
    RECURSION_ERROR "RecursionError" RUNTIME_ERROR,
    STOP_ITERATION "StopIteration" EXCEPTION,
    SYNTAX_ERROR "SyntaxError" EXCEPTION,
    SYSTEM_ERROR "SystemError" EXCEPTION,
    TYPE_ERROR "TypeError" EXCEPTION,
    VALUE_ERROR "ValueError" EXCEPTION,
    UNICODE_ERROR "UnicodeError" VALUE_ERROR,
    UNICODE_DECODE_ERROR "UnicodeDecodeError" UNICODE_ERROR,
    UNICODE_ENCODE_ERROR "UnicodeEncodeError" UNICODE_ERROR,
    WARNING "Warning" EXCEPTION,
    DEPRECATION_WARNING "DeprecationWarning" WARNING,
    RUNTIME_WARNING "RuntimeWarning" WARNING,
    USER_WARNING "UserWarning" WARNING,
}
