//===- KernelTally.cpp - The last line of a check -------------------------===//

#include "server/cli/KernelTally.h"
#include "server/cli/Report.h"

using namespace loopmap;

void KernelTally::add(StringRef file, const Document &document,
                      ArrayRef<KernelVerdict> kernels) {
  constexpr size_t maxNamed = 10;
  for (const KernelVerdict &kernel : kernels) {
    ++counts[llvm::to_underlying(kernel.getStatus())];
    if (kernel.getStatus() == KernelVerdict::Status::Undecided &&
        undecided.size() < maxNamed)
      undecided.push_back(
          formatPlace(file, document, kernel.stop.begin) + ": " +
          (kernel.function.empty() ? "a kernel" : "@" + kernel.function) +
          " is not decided, as " + kernel.reason);
  }
}

void KernelTally::printUndecided() const {
  llvm::for_each(undecided, printNote);
  if (size_t more = counts.back() - undecided.size())
    printNote("--format json names the other " + Twine(more));
}

void KernelTally::printCounts() const {
  size_t all = llvm::sum_of(counts);
  llvm::errs() << formatCount(all, "kernel");
  if (all != 0)
    for (auto [status, count] : llvm::enumerate(counts))
      llvm::errs() << (status == 0 ? ": " : ", ") << count << " "
                   << kernelStatusNames[status];
  llvm::errs() << "\n";
}
