//===- CudaDevice.cpp - `verify` on a real GPU ----------------------------===//

#include "core/features/commands/CudaDevice.h"
#include "core/analysis/nest/LoopNest.h"
#include "core/base/target/Vendor.h"
#include "core/compile/backends/BackEnds.h"
#include "core/compile/codegen/KernelModule.h"
#include "core/compile/host/HostCalls.h"
#include "core/run/execute/Device.h"
#include "core/run/execute/Emitter.h"
#include "core/run/runtime/Runtime.h"

using namespace loopmap;

using namespace loopmap::execute;

/// Writes the compute capability and the name, or else 0 and why not.
static void describeForParent(ArrayRef<std::string>, MLIRContext &,
                              raw_ostream &parent) {
  runtime::DeviceInfo info{};
  if (runtime::describeDevice(info) == runtime::Ok)
    parent << info.major * 10 + info.minor << ' ' << info.name;
  else
    parent << "0 " << loopmapLastError();
}

const ChildJob loopmap::deviceQueryJob = {"device", describeForParent};

llvm::Expected<FoundDevice> loopmap::findCudaDevice(const ChildLimits &limits) {
  ChildResult child = runInChild(deviceQueryJob, {}, limits);
  if (child.ending != ChildResult::Ending::Returned)
    return llvm::createStringError(
        "the CUDA driver does not answer" +
        (child.cause.empty() ? "" : ": " + child.cause));
  auto [number, text] = StringRef(child.output).split(' ');
  int capability = 0;
  if (!llvm::to_integer(number, capability) || capability == 0)
    return llvm::createStringError(text);
  FoundDevice device{text.str(), nullptr};
  for (const Target &target : getTargets())
    if (int own = 0; getVendor(target).runsOnCuda &&
                     llvm::to_integer(target.name.substr(3), own) &&
                     own <= capability)
      device.target = &target;
  if (!device.target)
    return llvm::createStringError(text + " is an sm_" + number +
                                   ", and Loopmap needs " +
                                   getTargets().front().name + " or later");
  return device;
}

namespace {
class CudaDevice final : public Device, runtime::Observer {
public:
  std::optional<Fault> prepare(ModuleOp module, const Target &target) override;
  Functions getFunctions() const override;
  RunRecord run(Routine entry, void *frame) override;
  ArrayRef<TimedLaunch> getLaunches() const override { return launches; }

private:
  void onLaunch(int64_t site, int64_t bytes) override {
    launches.push_back({sites[site], bytes, 0});
  }
  void onLaunchEnd(float milliseconds) override {
    launches.back().microseconds = 1000.0 * milliseconds;
  }
  /// An op that only says where a fault is.
  Operation *mark(Location location);
  std::optional<Fault> compileKernels(ModuleOp module, const Target &target);

  std::string ptx;
  Block marks;
  SmallVector<Operation *> sites;
  std::vector<TimedLaunch> launches;
};
} // namespace

Operation *CudaDevice::mark(Location location) {
  marks.push_back(ModuleOp::create(location));
  return &marks.back();
}

std::optional<Fault> CudaDevice::compileKernels(ModuleOp module,
                                                const Target &target) {
  auto root =
      module.getBody()->front().getAttrOfType<StringAttr>(toolkitAttrName);
  OwningOpRef<ModuleOp> kernels = module.clone();
  if (failed(keepOnlyKernels(*kernels, target)))
    return Fault{VerifyVerdict::CannotRun, nullptr,
                 "its symbols cannot be named in PTX"};
  std::optional<Fault> fault;
  handleAllErrors(
      getBackEnd(target)
          .compile(*kernels, CodeForm::Ptx,
                   {&target, {.root = root ? root.str() : ""}})
          .moveInto(ptx),
      [&](const CompileError &error) {
        // A shipped op has its number as its line.
        fault = {
            VerifyVerdict::CannotRun,
            mark(FileLineColLoc::get(module.getContext(), "", error.line, 0)),
            error.message()};
      },
      [&](const llvm::ErrorInfoBase &error) {
        fault = {VerifyVerdict::CannotRun, nullptr, error.message()};
      });
  return fault;
}

std::optional<Fault> CudaDevice::prepare(ModuleOp module,
                                         const Target &target) {
  if (std::optional<Fault> fault = compileKernels(module, target))
    return fault;
  // As on the CPU, the host prints nothing and has no clock.
  SmallVector<Operation *> printers;
  module.walk([&](Operation *op) {
    if (op->getName().getStringRef() == "vector.print" ||
        (!isDeviceCode(op) && isRunnerCall(op)))
      printers.push_back(op);
  });
  for (Operation *op : printers) {
    OpBuilder builder(op);
    for (Value time : op->getResults())
      time.replaceAllUsesWith(arith::ConstantOp::create(
          builder, op->getLoc(), builder.getZeroAttr(time.getType())));
    op->erase();
  }
  std::optional<Fault> fault;
  ScopedDiagnosticHandler handler(
      module.getContext(), [&](Diagnostic &diagnostic) {
        fault = {VerifyVerdict::CannotRun, mark(diagnostic.getLocation()),
                 diagnostic.str()};
      });
  for (Location site :
       replaceWithRuntimeCalls(module, /*passesBarePointers=*/false)
           .value_or(SmallVector<Location>()))
    sites.push_back(mark(site));
  return fault;
}

Functions CudaDevice::getFunctions() const {
#define RUNTIME_FUNCTION(name)                                                 \
  {                                                                            \
    #name, reinterpret_cast<void *>(&(name))                                   \
  }
  return {RUNTIME_FUNCTION(loopmapAllocateDevice),
          RUNTIME_FUNCTION(loopmapFreeDevice),
          RUNTIME_FUNCTION(loopmapCopy),
          RUNTIME_FUNCTION(loopmapMakeTensorMap),
          RUNTIME_FUNCTION(loopmapLaunch),
          RUNTIME_FUNCTION(loopmapWait),
          RUNTIME_FUNCTION(loopmapRefuse)};
#undef RUNTIME_FUNCTION
}

RunRecord CudaDevice::run(Routine entry, void *frame) {
  launches.clear();
  runtime::Status status = runtime::runObserved(
      entry, frame, ptx.empty() ? nullptr : ptx.c_str(), *this);
  RunRecord record{.launches = int64_t(launches.size())};
  if (status == runtime::Ok)
    return record;
  // Any other call serves the launch before it, or else the first.
  Operation *site = !launches.empty() ? launches.back().op
                    : sites.empty()   ? nullptr
                                      : sites.back();
  record.fault = {status == runtime::NoGpu         ? VerifyVerdict::CannotRun
                  : status == runtime::BadArgument ? VerifyVerdict::Crash
                                                   : VerifyVerdict::DeviceError,
                  site, loopmapLastError()};
  return record;
}

const ChildJob loopmap::cudaVerifyJob = {
    "verify-cuda", [](ArrayRef<std::string> inputs, MLIRContext &context,
                      raw_ostream &parent) {
      CudaDevice device;
      serveComparison(inputs, context, parent, &device);
    }};
