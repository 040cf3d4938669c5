//===- FusedKernels.cpp - Replaces linalg ops with fused kernels ----------===//

#include "core/compile/fusion/FusedKernels.h"
#include "core/compile/fusion/Evaluator.h"
#include "core/compile/fusion/Kernels.h"
#include "core/compile/transforms/Draft.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;
using linalg::LinalgOp;
using llvm::formatv;

/// Integer mma.sync saturates, where a sum should wrap. Fewer products than
/// this cannot overflow.
static constexpr int64_t firstOverflowingDepth = 1 << 17;

void loopmap::protectScheduleAttrs(Operation *root) {
  root->walk([](Operation *op) {
    // A loop keeps its attributes.
    Attribute wish = isa<LoopLikeOpInterface>(op)
                         ? nullptr
                         : op->removeAttr(scheduleAttrName);
    if (!wish)
      return;
    Location place = FusedLoc::get(
        op->getContext(), getPlace(op->getLoc()),
        DictionaryAttr::get(op->getContext(), {{scheduleAttrName, wish}}));
    auto named = dyn_cast<NameLoc>(op->getLoc());
    op->setLoc(named ? NameLoc::get(named.getName(), place) : place);
  });
}

static Attribute getScheduleAttr(Operation *op) {
  auto place = dyn_cast<FusedLocWith<DictionaryAttr>>(getPlace(op->getLoc()));
  return place ? place.getMetadata().get(scheduleAttrName)
               : op->getAttr(scheduleAttrName);
}

namespace {
class NestWriter {
public:
  NestWriter(const FusedOps &fused, const PlanOptions &options,
             bool areTensorsAligned, FusedCode &code)
      : fused(fused), options(options), code(code),
        b(fused, options, areTensorsAligned),
        usesTensorCores(fused.contraction && isVectorizable(fused)) {
    if (usesTensorCores && fused.contraction->shape->type == FactorType::I8)
      usesTensorCores =
          fused.getSize(fused.contraction->k) < firstOverflowingDepth;
  }

  void write();
  bool willUseTensorCores() const { return usesTensorCores; }
  /// Why it does not. Empty if nobody would expect it to.
  std::string explainNoTensorCores() const;

private:
  void noteIgnoredSchedules();
  Value assumeMultiples();
  void writeVersion(StringRef condition);
  void writeVersions();
  FusedNest writeTiles();
  std::string describeFusion() const;
  std::optional<Workload> measure() const;
  void addFault(Operation *op, const Twine &message, bool isError);

  const FusedOps &fused;
  const PlanOptions &options;
  FusedCode &code;
  KernelBuilder b;
  bool usesTensorCores;
};
} // namespace

void NestWriter::addFault(Operation *op, const Twine &message, bool isError) {
  Location place = getPlace(op->getLoc());
  if (llvm::none_of(code.faults, [&](const ScheduleFault &fault) {
        return fault.place == place && fault.isError == isError;
      }))
    code.faults.push_back({place, message.str(), isError});
}

std::string NestWriter::describeFusion() const {
  SmallVector<std::string> names;
  for (Operation *op : fused.ops)
    if (StringRef stem = op->getNumResults() ? getStem(op->getResult(0)) : "";
        !stem.empty() && !llvm::is_contained(names, "%" + stem.str()))
      names.push_back("%" + stem.str());
  if (fused.ops.size() < 2)
    return "";
  return formatv("It fuses {0} ops{1}{2}, and writes only {3} to memory.",
                 fused.ops.size(), names.empty() ? "" : " ",
                 names.empty() ? "" : "(" + llvm::join(names, ", ") + ")",
                 fused.outputs.size() == 1
                     ? "the last result"
                     : llvm::utostr(fused.outputs.size()) + " results");
}

/// On tensor cores only their operations count, as the others run beside them.
std::optional<Workload> NestWriter::measure() const {
  if (llvm::any_of(fused.dims, std::mem_fn(&Extent::isDynamic)))
    return std::nullopt;
  Workload work;
  DenseSet<Value> read;
  auto addBytes = [&](const Element &element) {
    auto type = cast<ShapedType>(element.tensor.getType());
    double count = 1;
    for (auto [dim, extent] : llvm::enumerate(fused.dims))
      count *= usesDim(element.subscripts, dim) ? double(extent.size) : 1;
    if (type.hasStaticShape())
      count = std::min(count, double(type.getNumElements()));
    work.bytes += count * double(getElementBytes(type));
  };
  for (const Element &input : fused.inputs)
    if (read.insert(input.tensor).second)
      addBytes(input);
  llvm::for_each(fused.outputs, addBytes);

  for (Operation *op : fused.ops) {
    auto structured = cast<LinalgOp>(op);
    if (usesTensorCores && !fused.isContraction(structured))
      continue;
    double runs = 1;
    for (unsigned loop : llvm::seq(structured.getNumLoops()))
      runs *=
          double(std::max<int64_t>(getLoopExtent(structured, loop).size, 1));
    for (Operation &scalar : structured.getBlock()->without_terminator()) {
      if (scalar.getNumOperands() == 2 ||
          scalar.getName().getDialectNamespace() == "math")
        work.operations += runs;
      if (llvm::any_of(scalar.getResultTypes(), llvm::IsaPred<Float64Type>))
        work.unit = Workload::Unit::F64;
    }
  }
  if (usesTensorCores)
    work.unit = fused.contraction->shape->type == FactorType::I8
                    ? Workload::Unit::TensorI8
                    : Workload::Unit::TensorF16;
  return work;
}

std::string NestWriter::explainNoTensorCores() const {
  if (fused.needsReassociation) {
    const Throughput &rates = getThroughput(*options.target);
    return formatv(
        "It does not use tensor cores, as they reorder sums. With "
        "--reassociate "
        "or fastmath<reassoc> it would: they have {0:f0} times the peak rate.",
        rates.tensorF16 / rates.f32);
  }
  if (fused.contraction && !usesTensorCores)
    return isVectorizable(fused)
               ? "It does not use tensor cores, whose integer sums would "
                 "saturate where these may wrap."
               : "It does not use tensor cores, as an op in its body does not "
                 "work on vectors.";
  return "";
}

/// That of a contraction is followed, with tensor cores or without.
void NestWriter::noteIgnoredSchedules() {
  for (Operation *op : fused.ops) {
    Attribute wish = getScheduleAttr(op);
    bool isContraction = fused.isContraction(cast<LinalgOp>(op));
    if (!wish || (isContraction && op == fused.getHead()))
      continue;
    if (llvm::Error error = readScheduleAttr(wish).takeError())
      addFault(op, toString(std::move(error)), /*isError=*/true);
    else
      addFault(op,
               isContraction ? "the op has joined the kernel of a later one"
                             : "the op is no contraction or convolution",
               /*isError=*/false);
  }
}

static std::string formatCount(double count) {
  return count < 1e5 ? llvm::utostr(uint64_t(count))
                     : formatv("{0:e1}", count).str();
}

FusedNest NestWriter::writeTiles() {
  auto propose =
      [&](Attribute wish) -> llvm::Expected<std::vector<MmaCandidate>> {
    llvm::Expected<MmaConfig> wanted = readScheduleAttr(wish);
    if (!wanted)
      return wanted.takeError();
    return proposeMmaConfigs(b.alignments, *wanted, *options.target);
  };
  Attribute wish = getScheduleAttr(fused.getHead());
  std::vector<MmaCandidate> all = llvm::cantFail(propose({})), allowed = all;
  if (llvm::Error error =
          wish ? propose(wish).moveInto(allowed) : llvm::Error::success())
    addFault(fused.getHead(), toString(std::move(error)), /*isError=*/true);

  const MmaCandidate &best = allowed.front();
  FusedNest nest = fused.attention ? writeAttention(b, best.config)
                                   : writeMma(b, best.config);
  nest.schedule = best.config.str();
  nest.reasons.push_back(
      formatv("Its schedule is {0}{1}. Estimate: {2} warp instructions and {3} "
              "sectors.",
              nest.schedule, wish ? ", by its loopmap.schedule" : "",
              formatCount(best.instructions), formatCount(best.sectors)));
  // The best of each other tile says more than three numbers of stages.
  constexpr size_t maxRunnersUp = 3;
  SmallVector<std::array<int64_t, 3>> tiles;
  if (!wish)
    tiles.push_back(best.config.tile);
  for (const MmaCandidate &other : all) {
    if (tiles.size() > maxRunnersUp || other.config.str() == nest.schedule ||
        llvm::is_contained(tiles, other.config.tile))
      continue;
    tiles.push_back(other.config.tile);
    nest.reasons.push_back(formatv(
        "Runner-up: {0}, at {1:f2} times the cost, with {2} warp instructions "
        "and {3} sectors.",
        other.config.str(), other.time / best.time,
        formatCount(other.instructions), formatCount(other.sectors)));
  }
  return nest;
}

void NestWriter::writeVersion(StringRef condition) {
  FusedNest nest;
  if (usesTensorCores)
    nest = writeTiles();
  else if (int64_t width = chooseRowWidth(b.alignments, options))
    nest = writeRows(b, width);
  else if (int64_t channels = chooseWindowWidth(b.alignments))
    nest = writeWindows(b, channels);
  else
    nest = writeLoops(b);
  if (!nest.root)
    return;
  if (Attribute wish = getScheduleAttr(fused.getHead());
      wish && !nest.isMapped && reusesOperands(cast<LinalgOp>(fused.getHead())))
    nest.root->setAttr(scheduleAttrName, wish);
  nest.reasons.insert(nest.reasons.begin(),
                      {describeFusion(), condition.str()});
  nest.reasons.push_back(explainNoTensorCores());
  if (std::optional<Workload> work = nest.isMapped ? measure() : std::nullopt)
    nest.reasons.push_back(describeRoofline(*work, *options.target));
  llvm::erase(nest.reasons, "");
  nest.places.push_back(getPlace(fused.getHead()->getLoc()));
  for (Operation *op : fused.ops)
    nest.places.push_back(getPlace(op->getLoc()));
  code.nests.push_back(std::move(nest));
}

/// Takes the dynamic rows to be whole vectors, and gives the host's test of
/// that. Null if there is nothing to gain.
Value NestWriter::assumeMultiples() {
  llvm::MapVector<unsigned, int64_t> wanted;
  for (const auto &[tensor, subscripts] :
       llvm::concat<const Element>(fused.inputs, fused.outputs))
    if (auto dim = subscripts.empty()
                       ? nullptr
                       : dyn_cast<AffineDimExpr>(subscripts.back());
        dim && fused.dims[dim.getPosition()].isDynamic() &&
        isa<TensorType>(tensor.getType()) && b.alignments.areTensorsAligned) {
      int64_t &multiple = wanted[dim.getPosition()];
      multiple =
          std::max(multiple, widestVector / getElementBytes(tensor.getType()));
    }
  b.alignments.multiples.insert(wanted.begin(), wanted.end());
  if (!usesTensorCores && chooseRowWidth(b.alignments, options) <= 1) {
    b.alignments.multiples.clear();
    return {};
  }
  Value holds;
  for (auto [dim, multiple] : wanted)
    holds =
        b.both(holds, b.isEqual(b.rem(b.getSize(dim), multiple), b.index(0)));
  return holds;
}

void NestWriter::writeVersions() {
  Value holds = assumeMultiples();
  if (!holds)
    return writeVersion("");
  auto choice = scf::IfOp::create(b, holds, /*withElseRegion=*/true);
  b.setInsertionPointToStart(choice.thenBlock());
  writeVersion("It runs if the dynamic sizes suit its vectors.");
  b.alignments.multiples.clear();
  b.setInsertionPointToStart(choice.elseBlock());
  writeVersion("It runs for the other dynamic sizes.");
  b.setInsertionPointAfter(choice);
}

void NestWriter::write() {
  noteIgnoredSchedules();
  b.assertSizes();
  if (usesTensorCores && fused.contraction->shape->type == FactorType::I8 &&
      ShapedType::isDynamic(fused.getSize(fused.contraction->k))) {
    auto choice = scf::IfOp::create(b,
                                    b.isLess(b.getSize(fused.contraction->k),
                                             b.index(firstOverflowingDepth)),
                                    /*withElseRegion=*/true);
    b.setInsertionPointToStart(choice.thenBlock());
    writeVersions();
    usesTensorCores = false;
    b.setInsertionPointToStart(choice.elseBlock());
    writeVersion("It runs for the longest sums.");
    b.setInsertionPointAfter(choice);
  } else {
    writeVersions();
  }
  b.replaceOutputs();
}

static bool isDeadTensorOp(Operation *op) {
  return llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) &&
         isOpTriviallyDead(op);
}

void loopmap::writeFusedKernels(Block &block, const PlanOptions &options,
                                bool areTensorsAligned, FusedCode &code) {
  Stretches stretches(block);
  // Nothing is erased before its turn, and no kernel holds an op of the list.
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(llvm::reverse(block)))) {
    if (!isDeadTensorOp(op) && op->getNumResults() != 0 && isFusable(op)) {
      FusedOps fused = fuseInto(cast<LinalgOp>(op), stretches, options);
      // The running softmax has no form without tensor cores.
      if (fused.attention && !isVectorizable(fused)) {
        PlanOptions ordered = options;
        ordered.reassociates = false;
        fused = fuseInto(cast<LinalgOp>(op), stretches, ordered);
      }
      NestWriter(fused, options, areTensorsAligned, code).write();
    }
    if (isDeadTensorOp(op))
      op->erase();
  }
}

LogicalResult loopmap::writeOnTensorCores(Operation *op,
                                          const PlanOptions &options,
                                          FusedCode &code,
                                          std::vector<std::string> &reasons) {
  if (!isFusable(op) || op->getNumResults() != 0 ||
      !reusesOperands(cast<LinalgOp>(op)))
    return failure();
  FusedOps fused =
      fuseInto(cast<LinalgOp>(op), Stretches(*op->getBlock()), options);
  NestWriter writer(fused, options, /*areTensorsAligned=*/false, code);
  // The loops for the other sizes would need a schedule of their own.
  if (!writer.willUseTensorCores() ||
      (fused.contraction->shape->type == FactorType::I8 &&
       ShapedType::isDynamic(fused.getSize(fused.contraction->k)))) {
    if (std::string why = writer.explainNoTensorCores(); !why.empty())
      reasons.push_back(std::move(why));
    return failure();
  }
  writer.write();
  op->erase();
  return success();
}
