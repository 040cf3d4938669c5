//===- KernelFacts.cpp - Kernels of every form ----------------------------===//

#include "core/analysis/plan/KernelFacts.h"
#include "core/analysis/facts/DeclaredShape.h"

using namespace loopmap;

KernelAnalyses &KernelFacts::analyzeCopy(std::unique_ptr<InlinedKernel> copy,
                                         const PlanOptions &options,
                                         const ValueNames &names,
                                         ProgramFacts &program) {
  Operation *root = copy->getRoot();
  ChosenMappings same;
  root->walk([&](Operation *op) {
    if (isParallelLoop(op) && copy->getCalls(op).empty())
      if (ArrayAttr mapping = chosen.lookup(copy->getOriginal(op)))
        same[op] = mapping;
  });
  auto analyzed = std::make_unique<KernelAnalyses>(
      root, readNests(root, options, same), options,
      [copy = copy.get(), names](Value value) {
        return copy->getName(value, names);
      },
      program);
  for (KernelAnalysis &analysis :
       llvm::concat<KernelAnalysis>(analyzed->nests, analyzed->launches))
    analysis.copy = copy.get();
  return *copies.emplace_back(Copied{std::move(copy), std::move(analyzed)})
              .code;
}

KernelFacts::KernelFacts(ArrayRef<Operation *> scope, FoundNests found,
                         const PlanOptions &options, const ValueNames &names,
                         ProgramFacts &program)
    : analyses(scope, std::move(found), options, names, program) {
  // The nests of a launch share its copy.
  DenseSet<Operation *> visited;
  DenseMap<Operation *, KernelAnalysis *> inlined;
  for (KernelAnalysis &written :
       llvm::concat<KernelAnalysis>(analyses.nests, analyses.launches)) {
    const Kernel &kernel = written.kernel;
    Operation *root = kernel.getRoot(),
              *whole = kernel.getNest() ? kernel.getNest()->getCode() : root;
    if (visited.insert(whole).second &&
        InlinedKernel::isNeeded(whole, program)) {
      if (chosen.empty())
        for (const LoopNest &nest : analyses.found.mapped)
          for (const auto &loop : nest.loops)
            if (loop->mapping && !loop->isWritten &&
                loop->kind != LoopKind::For)
              chosen[loop->op] =
                  getMappingAttr(loop->op, loop->mapping->entries);
      KernelAnalyses &copied =
          analyzeCopy(std::make_unique<InlinedKernel>(whole, program), options,
                      names, program);
      for (KernelAnalysis &analysis :
           llvm::concat<KernelAnalysis>(copied.nests, copied.launches))
        inlined.try_emplace(analysis.getWritten(analysis.kernel.getRoot()),
                            &analysis);
    }
    kernels.push_back({root, &written, {inlined.lookup_or(root, &written)}});
  }

  for (Operation *function : llvm::make_filter_range(
           scope, [&](Operation *op) { return program.isKernel(op); })) {
    SmallVector<Operation *, 1> sites = program.getSites(function);
    SourceKernel &kernel = kernels.emplace_back(SourceKernel{
        .root = function, .hasMoreSites = sites.size() > maxSites});
    sites.resize(std::clamp<size_t>(sites.size(), 1, maxSites));
    kernel.launches = sites.size();
    // The outermost launch is the last that a walk leaves.
    for (int64_t warpSize : getDeclaredWarpSizes(function))
      for (Operation *site : sites)
        kernel.instances.push_back(
            &analyzeCopy(std::make_unique<InlinedKernel>(
                             function, site, warpSize, options, names, program),
                         options, names, program)
                 .launches.back());
  }
}

const SourceKernel *KernelFacts::findAround(Operation *op) const {
  const SourceKernel *innermost = nullptr;
  for (const SourceKernel &kernel : kernels)
    if (kernel.root->isAncestor(op) &&
        (!innermost || innermost->root->isAncestor(kernel.root)))
      innermost = &kernel;
  return innermost;
}
