#pragma once

#include <memory>
#include <vector>

#include "warpcheck/evaluation.hpp"

namespace warpcheck::oracles {

/// While one lives, its thread computes a call's reference only once, however many outcomes of the
/// case it judges. A reference is computed again if an input has changed,
/// or an output that a later stage reads.
class ReferenceMemo {
 public:
  ReferenceMemo();
  ReferenceMemo(const ReferenceMemo&) = delete;
  ReferenceMemo& operator=(const ReferenceMemo&) = delete;
  ~ReferenceMemo();

  /// The call's reference, already run: from the thread's memo, if it has one.
  static std::shared_ptr<const Evaluation<Bounded>> evaluate(const Case& test, const Call& call,
                                                             const Memory& before,
                                                             const Memory& after);

 private:
  struct Entry {
    const Case* test;
    Call call;
    std::vector<Bytes> operands;  ///< The buffers that the reference read.
    std::shared_ptr<const Evaluation<Bounded>> evaluation;
  };

  std::vector<Entry> entries_;
  ReferenceMemo* outer_;
};

}  // namespace warpcheck::oracles
