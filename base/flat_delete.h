#ifndef TRIBUTARY_BASE_FLAT_DELETE_H_
#define TRIBUTARY_BASE_FLAT_DELETE_H_

#include <vector>

namespace tributary {

// A deleter for objects that own each other in chains too long to destroy by recursion. Objects
// that are released during a deletion wait in a queue, and are deleted after it.
template <typename T>
struct FlatDelete {
  void operator()(T* dead) const {
    thread_local std::vector<T*>* pending = nullptr;
    if (pending != nullptr) return pending->push_back(dead);
    std::vector<T*> queue;
    pending = &queue;
    delete dead;
    while (!queue.empty()) {
      T* const next = queue.back();
      queue.pop_back();
      delete next;
    }
    pending = nullptr;
  }
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_FLAT_DELETE_H_
