//===- Request.cpp - What a child is asked to compare ---------------------===//

#include "core/run/execute/Request.h"

#include "core/base/ir/Bufferize.h"
#include "core/base/ir/Reshapes.h"
#include "core/run/execute/Data.h"
#include "core/run/execute/Report.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/Support/FormatVariadic.h"

using namespace loopmap;
using namespace loopmap::execute;
using llvm::formatv;

namespace {
enum RequestField {
  SettingsField,
  LoopsField,
  KernelField,
  TargetField,
  SeedField,
  ToleranceField,
  SwitchesField,
  TimeField,
  FirstArgumentField
};
} // namespace

static constexpr bool VerifyOptions::*requestSwitches[] = {
    &VerifyOptions::isKernelGiven, &VerifyOptions::times,
    &VerifyOptions::keepsData,     &VerifyOptions::comparesVersions,
    &VerifyOptions::reassociates,  &VerifyOptions::comparesRounding};

std::vector<std::string> execute::writeRequest(func::FuncOp loops,
                                               func::FuncOp kernel,
                                               const VerifyOptions &options,
                                               PackedModule &packed) {
  std::string switches;
  for (bool VerifyOptions::*each : requestSwitches)
    switches += options.*each ? '1' : '0';
  std::vector<std::string> inputs = {
      options.jobSettings,
      packed.pack(loops),
      packed.pack(kernel),
      options.target->name.str(),
      std::to_string(options.seed),
      options.tolerance ? formatv("{0:e17}", *options.tolerance).str() : "",
      switches,
      std::to_string(options.limits.time.count())};
  llvm::append_range(inputs, options.arguments);
  return inputs;
}

Request::Request(ArrayRef<std::string> inputs, MLIRContext &context) {
  auto unpack = [&](StringRef input) {
    return cast<func::FuncOp>(
        unpackModule(input, context).release().getBody()->front());
  };
  loops = unpack(inputs[LoopsField]);
  kernel = unpack(inputs[KernelField]);
  options.target = findTarget(inputs[TargetField]);
  options.arguments = inputs.drop_front(FirstArgumentField);
  options.getName = getShippedName;
  for (auto [each, digit] : llvm::zip(requestSwitches, inputs[SwitchesField]))
    options.*each = digit == '1';
  llvm::to_integer(inputs[SeedField], options.seed);
  options.limits.time = std::chrono::seconds(std::stoll(inputs[TimeField]));
  if (double tolerance = 0; !inputs[ToleranceField].empty() &&
                            llvm::to_float(inputs[ToleranceField], tolerance))
    options.tolerance = tolerance;
}

/// Bufferization may choose any layout that a dense buffer has, and any memory
/// space.
static bool standsForTensor(Type type, Type dense) {
  auto memref = dyn_cast<MemRefType>(type);
  auto wanted = dyn_cast<MemRefType>(dense);
  if (!memref || !wanted || memref.getShape() != wanted.getShape())
    return false;
  Type plain = MemRefType(
      MemRefType::Builder(memref).setMemorySpace(wanted.getMemorySpace()));
  return plain == dense || memref::CastOp::areCastCompatible(dense, plain);
}

/// A linalg op is undefined where its operands disagree on a size, also if its
/// loops happen to stay in bounds.
static void assertEqualSizes(linalg::LinalgOp op) {
  op.getContext()->loadDialect<cf::ControlFlowDialect>();
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (unsigned loop = 0; op.hasDynamicShape() && loop < op.getNumLoops();
       ++loop) {
    SmallVector<std::pair<Value, unsigned>> dims;
    op.mapIterationSpaceDimToAllOperandDims(loop, dims);
    Value first;
    for (auto [operand, dim] : dims) {
      Value size = memref::DimOp::create(b, operand, dim);
      if (first)
        cf::AssertOp::create(
            b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, first, size),
            "the sizes of the operands differ");
      else
        first = size;
    }
  }
}

llvm::Error Request::bufferize() {
  FunctionType before[] = {loops.getFunctionType(), kernel.getFunctionType()};
  auto otherType = [] {
    return llvm::createStringError("the kernel's function has another type");
  };
  if (before[0].getNumInputs() != before[1].getNumInputs() ||
      before[0].getNumResults() != before[1].getNumResults())
    return otherType();
  for (func::FuncOp function : {loops, kernel})
    if (llvm::Error error =
            bufferizeAsReference(function->getParentOfType<ModuleOp>()))
      return error;

  auto getTypes = [](FunctionType type) {
    return llvm::to_vector_of<Type>(
        llvm::concat<const Type>(type.getInputs(), type.getResults()));
  };
  for (auto [wasFirst, wasSecond, first, second] :
       llvm::zip(getTypes(before[0]), getTypes(before[1]),
                 getTypes(loops.getFunctionType()),
                 getTypes(kernel.getFunctionType()))) {
    if (first != second &&
        !(isa<TensorType>(wasFirst) && standsForTensor(second, first)) &&
        !(isa<TensorType>(wasSecond) && standsForTensor(first, second)))
      return otherType();
    if (!isSupportedData(first))
      return llvm::createStringError(
          formatv("values of type {0} cannot be made or compared", wasFirst));
    (tensorArguments.size() < loops.getNumArguments() ? tensorArguments
                                                      : tensorResults)
        .push_back(isa<TensorType>(wasFirst) || isa<TensorType>(wasSecond));
  }
  if (tensorArguments.any())
    loops->getParentOp()->walk([](Operation *op) {
      if (auto reshape = dyn_cast<memref::ExpandShapeOp>(op))
        assertExpandedSizes(reshape);
      else if (auto nest = dyn_cast<linalg::LinalgOp>(op);
               nest && nest.hasPureBufferSemantics())
        assertEqualSizes(nest);
    });
  return llvm::Error::success();
}

int64_t execute::countOps(func::FuncOp function,
                          function_ref<bool(Operation *)> test) {
  int64_t count = 0;
  function->getParentOp()->walk([&](Operation *op) { count += test(op); });
  return count;
}

bool Request::hasLoops() const {
  auto isLaunch = llvm::IsaPred<gpu::LaunchOp, gpu::LaunchFuncOp>;
  int64_t written = countOps(loops, isLaunch);
  return written == 0 || written != countOps(kernel, isLaunch) ||
         countOps(loops, isMappedToGpu) != 0;
}
