//! Spares each child the destruction of LLVM's command-line options.
//!
//! There are thousands, spread over all of the tool's data. Destroying one only gives back memory
//! that is about to go anyway, but it writes to the option, so the kernel must copy the page for the
//! child. Every other destructor still runs, since it may print statistics or flush a stream.

use core::ffi::{CStr, c_int, c_void};

use crate::sys;

type AtExit = unsafe extern "C" fn(usize, *const usize, usize) -> c_int;

/// `llvm::cl::Option::addOccurrence`, a virtual function that no other class has.
const OPTION_METHOD: &CStr = c"_ZN4llvm2cl6Option13addOccurrenceEjNS_9StringRefES2_b";

/// An option's table of virtual functions has at least this many.
const TABLE_ENTRIES: usize = 12;

// A process has one thread while these are written.
static mut GLIBC_AT_EXIT: Option<AtExit> = None;
/// Zero if the tool does not export it.
static mut OPTION_METHOD_ADDRESS: usize = 0;
static mut LEAVES_OUT_OPTIONS: bool = false;

/// This is on while a known tool's constructors run. Another program may have a class of options
/// whose destructor does more.
pub fn leave_out_options(is_on: bool) {
    // SAFETY: no other thread exists.
    unsafe { LEAVES_OUT_OPTIONS = is_on };
}

/// Makes sure of the symbols while the process still has one thread.
pub fn prepare_for_threads() {
    // SAFETY: this is called before `main`.
    unsafe { glibc_at_exit() };
}

/// The first call comes before `main`, and looks up both symbols.
unsafe fn glibc_at_exit() -> Option<AtExit> {
    // SAFETY: the function has this type.
    unsafe {
        let known = GLIBC_AT_EXIT;
        if known.is_none() {
            // The one that may be missing goes first, so that no error is left for `dlerror`.
            OPTION_METHOD_ADDRESS = sys::dlsym(sys::RTLD_DEFAULT, OPTION_METHOD.as_ptr()).addr();
            let found = sys::dlsym(sys::RTLD_NEXT, c"__cxa_atexit".as_ptr());
            GLIBC_AT_EXIT = core::mem::transmute::<*mut c_void, Option<AtExit>>(found);
        }
        GLIBC_AT_EXIT
    }
}

/// glibc's function for registering a destructor, but that it leaves out those of options.
///
/// # Safety
/// As for glibc's.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
pub unsafe extern "C" fn __cxa_atexit(
    destructor: usize,
    object: *const usize,
    library: usize,
) -> c_int {
    // SAFETY: the arguments go on as they came.
    unsafe {
        match glibc_at_exit() {
            None => -1,
            Some(_) if destroys_option(destructor, object) => 0,
            Some(register) => register(destructor, object, library),
        }
    }
}

/// Whether the object is an option, and the destructor is the option's own. It could also be that of
/// a larger object, which only starts with an option.
fn destroys_option(destructor: usize, object: *const usize) -> bool {
    // SAFETY: nothing writes the statics while a second thread exists.
    let (is_on, method) = unsafe { (LEAVES_OUT_OPTIONS, OPTION_METHOD_ADDRESS) };
    is_on
        && method != 0
        && words_at::<1>(object.addr())
            .and_then(|[table]| words_at::<TABLE_ENTRIES>(table))
            .is_some_and(|table| table.contains(&method) && table.contains(&destructor))
}

/// What is at this address, if it lies in the program or one of its libraries.
fn words_at<const N: usize>(address: usize) -> Option<[usize; N]> {
    let end = address.checked_add(size_of::<[usize; N]>())?;
    let mut is_mapped = false;
    sys::each_object(|object, segments| {
        is_mapped |= segments.iter().any(|segment| {
            let start = object.base + segment.address;
            segment.kind == sys::PT_LOAD && start <= address && end <= start + segment.size
        });
    });
    // SAFETY: the loader mapped that range, and any bytes are a valid word.
    is_mapped.then(|| unsafe { (address as *const [usize; N]).read_unaligned() })
}
