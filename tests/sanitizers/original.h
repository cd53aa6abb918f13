#ifndef TRIBUTARY_TESTS_SANITIZERS_ORIGINAL_H_
#define TRIBUTARY_TESTS_SANITIZERS_ORIGINAL_H_

#include <dlfcn.h>

// Returns the library's own definition of the function that calls this.
[[gnu::noinline]] inline void* Original() {
  Dl_info caller;
  dladdr(__builtin_return_address(0), &caller);
  return dlsym(RTLD_NEXT, caller.dli_sname);
}

#endif  // TRIBUTARY_TESTS_SANITIZERS_ORIGINAL_H_
