// These are in the binaries because some tests run them with an empty environment. The usual exit
// status, 1, would pass for that of a run that was meant to fail.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
// The prebuilt libraries change cords and repeated fields without telling the sanitizer.
const char* __asan_default_options() {
  return "detect_container_overflow=0:allow_user_poisoning=0:exitcode=70";
}
const char* __ubsan_default_options() { return "print_stacktrace=1:exitcode=70"; }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
