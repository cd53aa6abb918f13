#ifndef TRIBUTARY_PYTHON_NATIVE_REQUEST_H_
#define TRIBUTARY_PYTHON_NATIVE_REQUEST_H_

#include <set>
#include <string>

#include "launch/local_run.h"
#include "launch/remote_job.h"

namespace tributary::python {

// All that one call of tb.run or of submit asks for. Python fills it in.
struct Request {
  JobSpec spec;
  Catalog data;
  LocalOptions local;
  SubmitOptions submit;
  OutputOptions output;
  RunOrigin origin;
};

}  // namespace tributary::python

#endif  // TRIBUTARY_PYTHON_NATIVE_REQUEST_H_
