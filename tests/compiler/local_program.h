#ifndef TRIBUTARY_TESTS_COMPILER_LOCAL_PROGRAM_H_
#define TRIBUTARY_TESTS_COMPILER_LOCAL_PROGRAM_H_

#include <atomic>
#include <stdexcept>
#include <string>
#include <vector>

#include "compiler/compile.h"
#include "executors/cpu/local_function.h"

namespace tributary {

// A program whose `main` has no placed values, run in this process.
class LocalProgram {
 public:
  // Throws the compiler's message, which fails the test.
  explicit LocalProgram(const std::string& source, const std::string& path = "p.py")
      : program_(Compiled(source, path)), main_(program_.entries().at(0).AsLambda()) {}

  const Program& program() const { return program_; }
  const std::vector<std::string>& printed() const { return printed_; }

  // Takes and returns leaves.
  std::vector<Tensor> operator()(const std::vector<Tensor>& arguments) {
    const JobContext job{.print = [this](const std::string& line) { printed_.push_back(line); }};
    const std::atomic<bool> cancelled = false;
    std::vector<Tensor> results;
    for (const Leaf& leaf : main_.Call(ToValue(arguments), {job, {}, cancelled}))
      results.push_back(leaf.tensor);
    return results;
  }

 private:
  static Program Compiled(const std::string& source, const std::string& path) {
    absl::StatusOr<Program> program = Compile(source, path);
    if (!program.ok()) throw std::runtime_error(std::string(program.status().message()));
    return *std::move(program);
  }

  Program program_;
  LocalFunction main_;
  std::vector<std::string> printed_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_COMPILER_LOCAL_PROGRAM_H_
