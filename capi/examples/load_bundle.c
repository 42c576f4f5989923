// Opens a bundle, and prints its metadata and manifest. Then verifies, inspects, converts and compiles each kernel.
// With a public key, which is the Base64 line of a minisign key file, BUNDLE.minisig must match.

#include <ptobc.h>
#include <stdio.h>

// Prints and frees the diagnostics of a call, and returns whether it succeeded.
static bool check_status(PtobcStatus status, PtobcDiagnostics **diagnostics) {
  for (size_t index = 0; index < ptobc_get_diagnostic_count(*diagnostics); index++) {
    fputs(ptobc_get_diagnostic(*diagnostics, index)->text, stderr);
  }
  ptobc_free_diagnostics(*diagnostics);
  *diagnostics = NULL;
  return status == PTOBC_STATUS_OK;
}

// Like check_status, and also prints and frees the text that the call returned.
static bool print_output(PtobcStatus status, PtobcBuffer *output, PtobcDiagnostics **diagnostics) {
  if (status == PTOBC_STATUS_OK) {
    puts((const char *)output->data);
  }
  ptobc_free_buffer(output);
  return check_status(status, diagnostics);
}

static bool process_kernel(const char *name, const uint8_t *data, size_t size) {
  PtobcReadOptions read = {.struct_size = sizeof read, .name = name};
  PtobcConvertOptions convert = {.struct_size = sizeof convert, .format = "text"};
  PtobcDiagnostics *diagnostics;
  PtobcBuffer output;

  PtobcStatus status = ptobc_verify_kernel(data, size, &read, &diagnostics);
  if (!check_status(status, &diagnostics)) return false;

  status = ptobc_inspect_kernel(data, size, &read, &output, &diagnostics);
  if (!print_output(status, &output, &diagnostics)) return false;

  status = ptobc_convert_kernel(data, size, &read, &convert, &output, &diagnostics);
  if (!print_output(status, &output, &diagnostics)) return false;

  status = ptobc_compile_kernel(data, size, &read, NULL, &output, &diagnostics);
  return print_output(status, &output, &diagnostics) || (status == PTOBC_STATUS_UNSUPPORTED && !ptobc_has_compiler());
}

int main(int argc, char **argv) {
  if (argc != 2 && argc != 3) {
    fprintf(stderr, "usage: load_bundle BUNDLE [PUBLIC_KEY]\nlibrary version: %s\n", ptobc_get_version());
    return 2;
  }
  PtobcOpenOptions options = {.struct_size = sizeof options, .public_key = argc == 3 ? argv[2] : NULL};
  PtobcDiagnostics *diagnostics;
  PtobcBundle *bundle;
  if (!check_status(ptobc_open_bundle_file(argv[1], &options, &bundle, &diagnostics), &diagnostics)) return 1;

  for (size_t index = 0; index < ptobc_get_metadata_count(bundle); index++) {
    const char *key = ptobc_get_metadata_key(bundle, index);
    printf("%s=%s\n", key, ptobc_get_metadata_value(bundle, key, NULL));
  }

  PtobcBuffer manifest;
  bool succeeded = print_output(ptobc_read_manifest(bundle, &manifest, &diagnostics), &manifest, &diagnostics);

  for (size_t index = 0; succeeded && index < ptobc_get_kernel_count(bundle); index++) {
    const char *name = ptobc_get_kernel_name(bundle, index);
    PtobcBuffer kernel;
    succeeded = check_status(ptobc_read_kernel(bundle, name, &kernel, &diagnostics), &diagnostics) &&
                process_kernel(name, kernel.data, kernel.size);
    ptobc_free_buffer(&kernel);
  }

  ptobc_close_bundle(bundle);
  return succeeded ? 0 : 1;
}
