// A dialect with one op in custom syntax: `%v = toy.sample %i`.

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"

using namespace mlir;

namespace {
class SampleOp : public Op<SampleOp, OpTrait::OneOperand, OpTrait::OneResult,
                           MemoryEffectOpInterface::Trait> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SampleOp)
  using Op::Op;

  static StringRef getOperationName() { return "toy.sample"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &) {}

  static ParseResult parse(OpAsmParser &parser, OperationState &state) {
    OpAsmParser::UnresolvedOperand index;
    state.addTypes(parser.getBuilder().getF32Type());
    return failure(parser.parseOperand(index) ||
                   parser.resolveOperand(index,
                                         parser.getBuilder().getIndexType(),
                                         state.operands));
  }
  void print(OpAsmPrinter &printer) { printer << " " << getOperand(); }
};

class ToyDialect : public Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ToyDialect)

  explicit ToyDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<ToyDialect>()) {
    addOperations<SampleOp>();
  }
  static StringRef getDialectNamespace() { return "toy"; }
};
} // namespace

void registerToyDialect(DialectRegistry &registry) {
  registry.insert<ToyDialect>();
}

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Toy", "1",
          [](DialectRegistry *registry) { registerToyDialect(*registry); }};
}
