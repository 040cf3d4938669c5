//===- CheckByLoop.h - Checks a long function loop by loop ----------------===//

#ifndef LOOPMAP_CORE_DRIVER_CHECKBYLOOP_H
#define LOOPMAP_CORE_DRIVER_CHECKBYLOOP_H

#include "core/driver/CheckUnit.h"

namespace loopmap {

/// What the last long unit's outermost loops reported. A loop's report holds
/// while its own text and all text outside the loops stay the same.
class LoopReports {
public:
  /// As `checkUnit`. The options must be those of the call before.
  UnitReport check(const ParsedUnit &unit, const CheckOptions &options);

private:
  struct Entry {
    TextRange range;
    llvm::hash_code hash;
    UnitReport report;
  };

  size_t moveOffset(size_t offset, ArrayRef<Entry> now) const;

  llvm::hash_code outsideHash = {};
  std::vector<Entry> entries;
};

} // namespace loopmap

#endif // LOOPMAP_CORE_DRIVER_CHECKBYLOOP_H
