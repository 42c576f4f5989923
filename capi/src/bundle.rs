//! Opens a bundle, and reads its names, metadata, manifest and kernels.

use std::ffi::{c_char, c_void};
use std::fs::{self, File};
use std::io::{self, Cursor};
use std::path::Path;
use std::ptr;

use ptobc::bundle::Bundle;
use ptobc::signature::{PublicKey, get_signature_path};
use ptobc::{Error, Source};

use crate::arguments::{
    OptionsStruct, borrow_bytes, borrow_c_string, borrow_text, copy_options, initialize_output, require_non_null,
};
use crate::buffer::{append_nul, serialize_json};
use crate::call::{Failure, Result, run_call};
use crate::{PtobcBuffer, PtobcDiagnostics, PtobcStatus};

#[repr(C)]
pub struct PtobcOpenOptions {
    pub struct_size: u32,
    /// Must be 0.
    pub flags: u32,
    /// The content of a minisign public key file, or its Base64 line. Unless it is NULL, a signature is required.
    pub public_key: *const c_char,
    /// The content of the `.minisig` file. For a bundle file, the default is read from its path plus `.minisig`.
    pub signature: *const c_char,
}

unsafe impl OptionsStruct for PtobcOpenOptions {}

enum Storage {
    Memory(Bundle<Cursor<Vec<u8>>>),
    File(Bundle<File>),
}

/// Evaluates `$expression` with `$bundle` bound to either type of bundle.
macro_rules! with_bundle {
    ($storage:expr, $bundle:ident => $expression:expr) => {
        match $storage {
            Storage::Memory($bundle) => $expression,
            Storage::File($bundle) => $expression,
        }
    };
}

/// An open bundle. Threads may share it.
pub struct PtobcBundle {
    storage: Storage,
    /// Identifies the bundle in diagnostics.
    source: Source,
    /// Each name, key and value ends with NUL.
    kernel_names: Vec<Vec<u8>>,
    metadata: Vec<(Vec<u8>, Vec<u8>)>,
}

impl PtobcBundle {
    fn create_handle(name: &str, storage: std::result::Result<Storage, Error>) -> Result<*mut Self> {
        let source = Source::new_placeholder(name);
        let storage = storage.map_err(|error| Failure::from_error(error, &source))?;
        let kernel_names =
            with_bundle!(&storage, bundle => bundle.kernels().map(|kernel| append_nul(kernel.name.as_str())).collect());
        let metadata = with_bundle!(&storage, bundle => bundle.get_metadata());
        let metadata = metadata.iter().map(|(key, value)| (append_nul(&**key), append_nul(&**value))).collect();
        Ok(Box::into_raw(Box::new(Self { storage, source, kernel_names, metadata })))
    }

    fn create_buffer(&self, bytes: std::result::Result<Vec<u8>, Error>) -> Result<PtobcBuffer> {
        bytes.map(PtobcBuffer::new).map_err(|error| Failure::from_error(error, &self.source))
    }
}

/// The required public key, and the signature if the caller passed one.
type Credentials<'a> = (&'a [u8], Option<&'a [u8]>);

/// Returns `None` if no key is required.
unsafe fn borrow_credentials<'a>(options: *const PtobcOpenOptions) -> Result<Option<Credentials<'a>>> {
    let options = unsafe { copy_options("open_options", options) }?;
    let signature = unsafe { borrow_c_string(options.signature) }.map(|signature| signature.to_bytes());
    match unsafe { borrow_c_string(options.public_key) } {
        None if signature.is_some() => {
            Err(Failure::from_usage("`open_options.signature` is set, but `open_options.public_key` is NULL"))
        }
        public_key => Ok(public_key.map(|public_key| (public_key.to_bytes(), signature))),
    }
}

fn open_signed(bytes: Vec<u8>, public_key: &[u8], signature: &[u8]) -> std::result::Result<Storage, Error> {
    Bundle::open_signed(bytes, signature, &PublicKey::parse(public_key)?).map(Storage::Memory)
}

fn open_file(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    if file.metadata()?.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { Ok(file) }
}

/// Opens a copy of the bundle at `data`, and sets `output` to its handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_open_bundle_memory(
    data: *const c_void,
    size: usize,
    open_options: *const PtobcOpenOptions,
    output: *mut *mut PtobcBundle,
    diagnostics: *mut *mut PtobcDiagnostics,
) -> PtobcStatus {
    unsafe {
        run_call(diagnostics, |_| {
            let output = initialize_output("output", output, ptr::null_mut())?;
            let bytes = borrow_bytes(data, size)?.to_vec();
            let storage = match borrow_credentials(open_options)? {
                Some((public_key, signature)) => {
                    open_signed(bytes, public_key, require_non_null("open_options.signature", signature)?)
                }
                None => Bundle::open(Cursor::new(bytes)).map(Storage::Memory),
            };
            *output = PtobcBundle::create_handle("<bundle>", storage)?;
            Ok(())
        })
    }
}

/// Opens the bundle at `path`, which is UTF-8, and sets `output` to its handle. Kernels are read on demand; with a
/// public key, the whole file is read now, so that it cannot change after the check.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_open_bundle_file(
    path: *const c_char,
    open_options: *const PtobcOpenOptions,
    output: *mut *mut PtobcBundle,
    diagnostics: *mut *mut PtobcDiagnostics,
) -> PtobcStatus {
    let read_file = |path: &Path| fs::read(path).map_err(|error| Failure::from_io(error, path));
    unsafe {
        run_call(diagnostics, |_| {
            let output = initialize_output("output", output, ptr::null_mut())?;
            let name = require_non_null("path", borrow_text("path", path)?)?;
            let path = Path::new(name);
            let storage = match borrow_credentials(open_options)? {
                Some((public_key, Some(signature))) => open_signed(read_file(path)?, public_key, signature),
                Some((public_key, None)) => {
                    open_signed(read_file(path)?, public_key, &read_file(&get_signature_path(path))?)
                }
                None => {
                    Bundle::open(open_file(path).map_err(|error| Failure::from_io(error, path))?).map(Storage::File)
                }
            };
            *output = PtobcBundle::create_handle(name, storage)?;
            Ok(())
        })
    }
}

/// Closes `bundle`, which may be NULL. This invalidates its names and metadata, but not the buffers read from it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_close_bundle(bundle: *mut PtobcBundle) {
    if !bundle.is_null() {
        drop(unsafe { Box::from_raw(bundle) });
    }
}

/// Returns the number of kernels, which is 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ptobc_get_kernel_count(bundle: Option<&PtobcBundle>) -> usize {
    bundle.map_or(0, |bundle| bundle.kernel_names.len())
}

/// Returns the name of a kernel, or NULL if `index` is out of range. Names are sorted.
#[unsafe(no_mangle)]
pub extern "C" fn ptobc_get_kernel_name(bundle: Option<&PtobcBundle>, index: usize) -> *const c_char {
    bundle.and_then(|bundle| bundle.kernel_names.get(index)).map_or(ptr::null(), |name| name.as_ptr().cast())
}

/// Returns the number of metadata keys, which is 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ptobc_get_metadata_count(bundle: Option<&PtobcBundle>) -> usize {
    bundle.map_or(0, |bundle| bundle.metadata.len())
}

/// Returns a metadata key, or NULL if `index` is out of range. Keys are sorted.
#[unsafe(no_mangle)]
pub extern "C" fn ptobc_get_metadata_key(bundle: Option<&PtobcBundle>, index: usize) -> *const c_char {
    bundle.and_then(|bundle| bundle.metadata.get(index)).map_or(ptr::null(), |(key, _)| key.as_ptr().cast())
}

/// Returns the value of `key`, or NULL if there is none. A value may contain NUL, so `size`, unless it is NULL, is set
/// to the size without the final NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_get_metadata_value(
    bundle: Option<&PtobcBundle>,
    key: *const c_char,
    size: *mut usize,
) -> *const c_char {
    let value = bundle.zip(unsafe { borrow_c_string(key) }).and_then(|(bundle, key)| {
        let index = bundle.metadata.binary_search_by(|entry| entry.0.as_slice().cmp(key.to_bytes_with_nul())).ok()?;
        Some(&bundle.metadata[index].1)
    });
    if !size.is_null() {
        unsafe { size.write(value.map_or(0, |value| value.len() - 1)) };
    }
    value.map_or(ptr::null(), |value| value.as_ptr().cast())
}

/// Sets `output` to the bytecode of the kernel `name`. Its checksum is checked, but it is not verified.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_read_kernel(
    bundle: Option<&PtobcBundle>,
    name: *const c_char,
    output: *mut PtobcBuffer,
    diagnostics: *mut *mut PtobcDiagnostics,
) -> PtobcStatus {
    unsafe {
        run_call(diagnostics, |_| {
            let output = initialize_output("output", output, PtobcBuffer::EMPTY)?;
            let handle = require_non_null("bundle", bundle)?;
            let name = require_non_null("name", borrow_text("name", name)?)?;
            *output = handle.create_buffer(with_bundle!(&handle.storage, bundle => bundle.read(name)))?;
            Ok(())
        })
    }
}

/// Verifies every kernel, and sets `output` to the JSON of `ptobc list --json`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_read_manifest(
    bundle: Option<&PtobcBundle>,
    output: *mut PtobcBuffer,
    diagnostics: *mut *mut PtobcDiagnostics,
) -> PtobcStatus {
    unsafe {
        run_call(diagnostics, |_| {
            let output = initialize_output("output", output, PtobcBuffer::EMPTY)?;
            let handle = require_non_null("bundle", bundle)?;
            let manifest = with_bundle!(&handle.storage, bundle => bundle.read_manifest());
            *output = handle.create_buffer(manifest.map(|manifest| serialize_json(&manifest)))?;
            Ok(())
        })
    }
}
