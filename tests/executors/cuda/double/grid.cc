#include "tests/executors/cuda/double/grid.h"

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "executors/cuda/fibre.h"

namespace card_double {
namespace {

using tributary::Fibre;

// A fibre takes one thread after another, until one of them waits at a barrier.
class Grid {
 public:
  static Grid& Get() {
    static Grid& grid = *new Grid;
    return grid;
  }

  void Run(const Kernel& kernel, Index blocks, unsigned threads, const void* parameter) {
    kernel_ = &kernel;
    parameter_ = parameter;
    threads_ = threads;
    kernel.module->barrier = [] { Get().Wait(); };
    kernel.module->fail = [](const char* cause) { throw std::runtime_error(cause); };
    ++launches_;
    for (unsigned y = 0; y < blocks.y; ++y) {
      for (unsigned x = 0; x < blocks.x; ++x) {
        kernel.module->block = {x, y};
        ++kernel.module->blocks_begun;
        is_reversed_ = (launches_ + x + y) % 2 == 1;
        RunBlock();
        if (!failure_.empty()) throw std::runtime_error(std::exchange(failure_, ""));
      }
    }
  }

 private:
  static constexpr size_t kStackBytes = 256 << 10;

  void RunBlock() {
    begun_ = ended_ = 0;
    std::vector<Fibre*> waiting;
    while (begun_ < threads_ && failure_.empty()) {
      if (waiting.size() == fibres_.size()) fibres_.emplace_back(kStackBytes);
      Fibre& fibre = fibres_[waiting.size()];
      fibre.Assign([this] { TakeThreads(); });
      if (!Resume(fibre)) waiting.push_back(&fibre);
    }
    while (!waiting.empty()) {
      if (ended_ > 0 && failure_.empty()) failure_ = "some threads of a block miss a barrier";
      std::erase_if(waiting, [this](Fibre* fibre) { return Resume(*fibre); });
    }
  }

  bool Resume(Fibre& fibre) {
    running_ = &fibre;
    return fibre.Resume();
  }

  void TakeThreads() {
    try {
      while (begun_ < threads_) {
        const unsigned next = begun_++;
        kernel_->module->thread = {is_reversed_ ? threads_ - 1 - next : next, 0};
        kernel_->run_thread(parameter_);
        ++ended_;
      }
    } catch (const std::runtime_error& error) {
      failure_ = error.what();
    }
  }

  void Wait() {
    const Index own = kernel_->module->thread;
    running_->Pause();
    kernel_->module->thread = own;
    if (!failure_.empty()) throw std::runtime_error(failure_);
  }

  const Kernel* kernel_ = nullptr;
  const void* parameter_ = nullptr;
  unsigned threads_ = 0, begun_ = 0, ended_ = 0, launches_ = 0;
  bool is_reversed_ = false;
  std::deque<Fibre> fibres_;
  Fibre* running_ = nullptr;
  std::string failure_;
};

}  // namespace

void RunGrid(const Kernel& kernel, Index blocks, unsigned threads, const void* parameter) {
  Grid::Get().Run(kernel, blocks, threads, parameter);
}

}  // namespace card_double
