//===- Fault.h - Why PTX cannot be read, or a launch ends early -----------===//

#ifndef LOOPMAP_CORE_RUN_PTX_FAULT_H
#define LOOPMAP_CORE_RUN_PTX_FAULT_H

#include <string>

namespace loopmap::ptx {

struct Fault {
  enum class Kind {
    // These say nothing of the kernel.
    InvalidText,
    Unsupported,
    TooLarge,
    /// The steps ran out in a cluster that had taken most of them.
    Unfinished,
    // A GPU would stop, hang, or be free to give any result.
    IllegalAddress,
    MisalignedAddress,
    /// A load through the read-only cache, of what the launch has written.
    StaleRead,
    /// Threads wait for each other in vain, or meet against the rules.
    Divergence,
    /// The phase of an mbarrier cannot end.
    Deadlock,
    Uninitialized,
    Trap,
  };

  Kind kind;
  std::string message;
};

} // namespace loopmap::ptx

#endif // LOOPMAP_CORE_RUN_PTX_FAULT_H
