//===- PassReference.cpp - The passes that a RUN line can name ------------===//

#include "core/features/ide/PassReference.h"

#include "core/features/pipeline/Passes.h"

#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/GPU/Pipelines/Passes.h"
#include "mlir/Dialect/SparseTensor/Pipelines/Passes.h"
#include "llvm/Support/StringSaver.h"

using namespace loopmap;

namespace {
/// A pipeline declares its options in C++, and shows them only to a subclass.
template <typename Options>
struct PipelineReader : Options {
  PassHelp read(StringRef name, StringRef summary) const {
    PassHelp help{name, summary};
    for (const auto &entry : this->OptionsMap) {
      const llvm::cl::Option &option = *entry.second;
      help.options.push_back(
          {option.ArgStr, option.HelpStr,
           option.getValueExpectedFlag() == llvm::cl::ValueOptional});
    }
    std::ranges::sort(help.options, {}, &PassHelp::Option::name);
    return help;
  }
};

struct PassReferences {
  PassReferences();
  void add(const PassHelp &pass);

  llvm::BumpPtrAllocator names;
  std::vector<ReferenceEntry> entries = listReferences("--");
};
} // namespace

void PassReferences::add(const PassHelp &pass) {
  ReferenceEntry entry{.name = llvm::StringSaver(names).save("--" + pass.name),
                       .summary = pass.summary};
  for (const PassHelp::Option &option : pass.options) {
    entry.parts.push_back(
        {ReferenceEntry::Part::Kind::Parameter, option.name, option.summary});
    if (option.isFlag)
      entry.parts.back().cases = {"true", "false"};
  }
  entries.push_back(std::move(entry));
}

PassReferences::PassReferences() {
  add(PipelineReader<gpu::GPUToNVVMPipelineOptions>().read(
      "gpu-lower-to-nvvm-pipeline",
      "Lower kernels to NVIDIA's code, and their host code to LLVM"));
  add(PipelineReader<gpu::GPUToXeVMPipelineOptions>().read(
      "gpu-lower-to-xevm-pipeline",
      "Lower kernels to Intel's code, and their host code to LLVM"));
  add(PipelineReader<bufferization::BufferDeallocationPipelineOptions>().read(
      "buffer-deallocation-pipeline",
      "Free the buffers that bufferization has allocated"));
  add(PipelineReader<sparse_tensor::SparsifierOptions>().read(
      "sparsifier", "Lower code on sparse tensors to LLVM"));
  add({"tosa-to-linalg-pipeline", "Lower TOSA to linalg on tensors"});
  for (const PassHelp &stage : describeStagePasses())
    add(stage);
  std::ranges::sort(entries, {}, &ReferenceEntry::name);
}

ArrayRef<ReferenceEntry> loopmap::getPassReferences() {
  static const PassReferences references;
  return references.entries;
}
