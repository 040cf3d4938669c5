//===- KernelHover.cpp - Launches, schedules and proofs, as Markdown ------===//

#include "core/features/ide/KernelHover.h"
#include "core/analysis/plan/KernelProof.h"
#include "core/compile/schedule/AutoSchedule.h"
#include "core/features/ide/Kernels.h"
#include "core/features/ide/Markdown.h"
#include "core/features/ide/Scheduling.h"

using namespace loopmap;
using llvm::formatv;

/// Rows of cells, with each column as wide as its widest cell.
static std::string alignColumns(ArrayRef<SmallVector<std::string>> rows) {
  SmallVector<size_t> widths(rows.empty() ? 0 : rows.front().size());
  auto getWidth = [](StringRef cell) {
    return countColumns(cell, ColumnUnit::CodePoint);
  };
  for (const auto &row : rows)
    for (auto [width, cell] : llvm::zip_equal(widths, row))
      width = std::max(width, getWidth(cell));
  std::string text;
  for (const auto &row : rows) {
    std::string line;
    for (auto [width, cell] : llvm::zip_equal(widths, row))
      if (width > 0)
        line += cell + std::string(width - getWidth(cell) + 2, ' ');
    text += StringRef(line).rtrim().str() + "\n";
  }
  return text;
}

static std::string
describeLaunch(const ShownLaunch &shown, bool isFirst,
               function_ref<bool(const DimDescription &)> isMarked) {
  const LaunchDescription &launch = shown.description;
  SmallVector<std::string> parts;
  if (!isFirst)
    parts.emplace_back(isa<LoopLikeOpInterface>(launch.root) ? "**Then**"
                                                             : "**Also**");
  else if (shown.assumedPolicy)
    parts.push_back(
        formatv("**Not mapped.** Greedy mapping ({0}) would give:",
                policyNames[llvm::to_underlying(*shown.assumedPolicy)]));
  else
    parts.push_back((launch.isRepair ? "**Loopmap's repair** of the launch"
                                     : "**GPU launch**") +
                    (launch.function.empty()
                         ? ""
                         : " in " + codeSpan("@" + launch.function)));

  auto joinSizes = [](const std::array<SizeDescription, 3> &sizes) {
    return sizes[0].text + " × " + sizes[1].text + " × " + sizes[2].text;
  };
  auto countThreads = [](const SizeDescription &count) {
    return count.text + (count.value == 1 ? " thread" : " threads");
  };
  SmallVector<SmallVector<std::string>> sizes = {
      {"grid", joinSizes(launch.grid)},
      {"block",
       joinSizes(launch.block) + " = " + countThreads(launch.blockThreads)},
      {"in all", countThreads(launch.allThreads)}};
  if (launch.sharedMemory)
    sizes.push_back({"shared", llvm::itostr(launch.sharedMemory) + " bytes"});
  SmallVector<SmallVector<std::string>> dims;
  for (const DimDescription &dim : launch.dims)
    dims.push_back({isMarked(dim) ? "▸" : "", dim.name, dim.processor,
                    dim.range, dim.index.empty() ? "" : "= " + dim.index,
                    dim.coverage});
  parts.push_back(
      codeBlock(alignColumns(sizes) + "\n" + alignColumns(dims), "text"));

  std::string list;
  for (const std::string &remark : launch.remarks)
    list += "- " + escapeMarkdown(remark) + "\n";
  for (const std::string &obstacle : shown.obstacles)
    list += "- **Cannot be lowered:** " + escapeMarkdown(obstacle) + "\n";
  if (!list.empty())
    parts.push_back(StringRef(list).rtrim().str());
  return llvm::join(parts, "\n\n");
}

static void addAssumptions(const KernelProof &proof,
                           SmallVectorImpl<std::string> &parts) {
  std::string list;
  for (const std::string &assumption : proof.describeAssumptions())
    list += "\n- " + escapeMarkdown(assumption);
  if (!list.empty())
    parts.push_back("The proofs assume that\n" + list);
}

std::string loopmap::describeLoop(const ParsedUnit &unit, Operation *loop,
                                  std::optional<unsigned> markedDim,
                                  const IdeOptions &options) {
  if (!unit.isValid() || getLoopDims(loop).empty())
    return "";
  std::unique_ptr<KernelFacts> code = analyzeAround(unit, loop, options);
  const SourceKernel *nest = code->findAround(loop);
  if (!nest || !nest->getPlan())
    return "";
  SmallVector<std::string> parts;
  std::vector<ShownLaunch> launches = showLaunches(*nest, options);
  for (const ShownLaunch &launch : launches)
    if (isParallelLoop(loop) ||
        llvm::any_of(launch.description.dims, [&](const DimDescription &dim) {
          return dim.loop == loop;
        }))
      parts.push_back(
          describeLaunch(launch, parts.empty(), [&](const DimDescription &dim) {
            return dim.loop == loop && dim.dim == markedDim;
          }));
  // A proof of the repair says nothing of what is written.
  if (!parts.empty())
    for (StringRef line : describeProofs(*nest))
      if (!launches.front().description.isRepair || !line.ends_with(": proven"))
        parts.push_back(escapeMarkdown(line));
  if (!parts.empty() && !launches.front().description.isRepair)
    addAssumptions(KernelProof(*nest), parts);
  return llvm::join(parts, "\n\n");
}

std::string loopmap::describeAutoPolicy(Analysis &analysis, size_t offset,
                                        const IdeOptions &options) {
  auto view = findViewToSchedule(analysis, offset, options.plan);
  if (!view)
    return "";
  ScheduleAccount account =
      describeSchedule(*view->parsed, view->findOp(offset), options.plan);
  if (!account.left.empty())
    return "**The policy `auto`** leaves this on the CPU: " +
           escapeMarkdown(account.left) + ".";
  SmallVector<std::string> parts;
  for (const auto &[summary, reasons] : account.launches) {
    parts.push_back(
        (parts.empty() ? "**The policy `auto`** gives " : "**Then** ") +
        escapeMarkdown(summary) + "\n");
    for (const std::string &reason : reasons)
      parts.back() += "\n- " + escapeMarkdown(reason);
  }
  return llvm::join(parts, "\n\n");
}

std::string loopmap::describeDeviceOp(const ParsedUnit &unit, Operation *op,
                                      const IdeOptions &options) {
  std::unique_ptr<KernelFacts> code = analyzeAround(unit, op, options);
  const SourceKernel *kernel = code->findAround(op);
  if (!kernel || (kernel->root == op && kernel->getPlan()))
    return "";
  SmallVector<std::string> parts;
  KernelProof proof(*kernel);
  if (kernel->root == op) {
    constexpr size_t maxShown = 4;
    for (const ShownLaunch &launch : showLaunches(*kernel, options))
      if (parts.size() < maxShown)
        parts.push_back(
            describeLaunch(launch, parts.empty(),
                           [](const DimDescription &) { return false; }));
    llvm::append_range(
        parts, llvm::map_range(describeProofs(*kernel), escapeMarkdown));
    addAssumptions(proof, parts);
    return llvm::join(parts, "\n\n");
  }
  if (proof.doubt && proof.stop == op)
    parts.push_back("**Not decided:** the proof stops here, as " +
                    escapeMarkdown(proof.describeReason()) + ".");
  std::string list;
  for (const std::string &line :
       describeWarpAccesses(*kernel, op, *options.plan.target))
    list += "\n- " + escapeMarkdown(line);
  if (!list.empty())
    parts.push_back("**One warp**\n" + list);
  return llvm::join(parts, "\n\n");
}
