//===- SharedMemoryLimit.cpp - The rule shared-memory-limit ---------------===//

#include "core/rules/KernelRule.h"

using namespace loopmap;

void loopmap::checkSharedMemoryLimit(const KernelContext &context) {
  // The launch around a nest answers for it.
  if (context.plan && context.kernel.getLaunch())
    return;
  const Target &target = *context.options.plan.target;
  auto locate = [&](Value buffer) {
    Operation *op = buffer.getDefiningOp();
    return op ? context.unit.getNameRange(op) : context.unit.getRange(buffer);
  };
  int64_t total = 0;
  std::vector<Note> earlier;
  for (auto [buffer, bytes] : findWorkgroupBuffers(context.kernel)) {
    std::string takes =
        formatv("{0} takes {1} bytes", context.names(buffer), bytes);
    total += bytes;
    if (total <= target.maxSharedMemory) {
      earlier.push_back({locate(buffer), takes});
      continue;
    }
    takes += " of workgroup memory";
    if (total != bytes)
      takes += formatv(", which makes {0} in all", total);
    context
        .report(Severity::Error, locate(buffer),
                formatv("{0}, and {1} allows a block {2}", takes, target.name,
                        target.maxSharedMemory))
        .notes = std::move(earlier);
    return;
  }
}
