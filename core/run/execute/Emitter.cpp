//===- Emitter.cpp - Rewriting a function into calls of the machine -------===//

#include "core/run/execute/Emitter.h"

#include "core/run/execute/PackedModule.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace loopmap;
using namespace loopmap::execute;

static Operation *getOriginalAt(Location loc) {
  auto tag = loc->findInstanceOf<OpaqueLoc>();
  return tag ? OpaqueLoc::getUnderlyingLocation<Operation *>(tag) : nullptr;
}

Operation *execute::getOriginal(Operation *op) {
  return getOriginalAt(op->getLoc());
}

std::optional<int64_t> execute::getStorageBytes(Type element) {
  if (isToken(element))
    return sizeof(int64_t);
  if (auto complex = dyn_cast<ComplexType>(element))
    return 2 * *getStorageBytes(complex.getElementType());
  Type scalar =
      isa<VectorType>(element) ? getElementTypeOrSelf(element) : element;
  if (!scalar.isIntOrIndexOrFloat())
    return std::nullopt;
  int64_t bits = scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth();
  // LLVM holds a vector as an array of rows, each padded to a power of two.
  int64_t rows = 1;
  if (auto vector = dyn_cast<VectorType>(element); vector && vector.getRank()) {
    bits *= vector.getShape().back();
    rows = vector.getNumElements() / vector.getShape().back();
  }
  return rows * llvm::PowerOf2Ceil(llvm::divideCeil(bits, 8));
}

std::optional<int64_t> execute::getWholeBytes(BaseMemRefType type) {
  Type element = type.getElementType();
  if (element.isIntOrFloat() && element.getIntOrFloatBitWidth() % 8 != 0)
    return std::nullopt;
  return getStorageBytes(element);
}

Emitter::Emitter(ModuleOp module, const VerifyOptions &options, bool isKernel)
    : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
      module(module), options(options), isKernel(isKernel),
      converter(module.getContext()), symbols(module) {
  converter.addConversion([&](Type type) -> std::optional<Type> {
    if (Type carrier = getCarrierType(type))
      return converter.convertType(carrier);
    return std::nullopt;
  });
}

void Emitter::moveTo(Operation *op) {
  setInsertionPoint(op);
  setLoc(op->getLoc());
}

Value Emitter::index(int64_t value) {
  return arith::ConstantIndexOp::create(*this, value);
}

Value Emitter::toIndex(Value integer) {
  return arith::IndexCastOp::create(*this, getIndexType(), integer);
}

Value Emitter::toWord(Value value) {
  if (Type carrier = getCarrierType(value.getType()))
    value = castTo(carrier, value);
  if (isa<LLVM::LLVMPointerType>(value.getType()))
    value = LLVM::PtrToIntOp::create(*this, getI64Type(), value);
  if (value.getType().isInteger(1))
    return arith::IndexCastUIOp::create(*this, getIndexType(), value);
  return value.getType().isIndex() ? value : toIndex(value);
}

Value Emitter::add(Value lhs, Value rhs) {
  return arith::AddIOp::create(*this, lhs, rhs);
}

Value Emitter::multiply(Value lhs, Value rhs) {
  return arith::MulIOp::create(*this, lhs, rhs);
}

Value Emitter::getSize(Value memref, int64_t dim) {
  auto type = cast<MemRefType>(memref.getType());
  if (type.isDynamicDim(dim))
    return memref::DimOp::create(*this, memref, dim);
  return index(type.getDimSize(dim));
}

Value Emitter::getElementCount(Value memref) {
  Value count = index(1);
  for (int64_t dim : llvm::seq(cast<MemRefType>(memref.getType()).getRank()))
    count = multiply(count, getSize(memref, dim));
  return count;
}

Value Emitter::getLinearIndex(Value memref, ValueRange indices) {
  auto layout = memref::ExtractStridedMetadataOp::create(*this, memref);
  Value linear = layout.getOffset();
  for (auto [index, stride] : llvm::zip(indices, layout.getStrides()))
    linear = add(linear, multiply(index, stride));
  return linear;
}

Value Emitter::getElementAddress(Value memref, ValueRange indices) {
  Type element = cast<MemRefType>(memref.getType()).getElementType();
  return add(getData(memref),
             multiply(getLinearIndex(memref, indices),
                      index(getStorageBytes(element).value_or(0))));
}

Value Emitter::enterLoop(Value end) {
  auto loop = scf::ForOp::create(*this, index(0), end, index(1));
  setInsertionPointToStart(loop.getBody());
  return loop.getInductionVar();
}

void Emitter::enterIf(Value condition) {
  setInsertionPointToStart(
      scf::IfOp::create(*this, condition, /*withElseRegion=*/false)
          .thenBlock());
}

Type Emitter::getPointerType() { return getType<LLVM::LLVMPointerType>(); }

Value Emitter::addSite(std::string text) {
  Operation *op = getOriginalAt(getLoc());
  sites.push_back({.op = op,
                   .text = std::move(text),
                   .order = int64_t(op ? getShippedNumber(op) : 0),
                   .isOfKernel = isKernel});
  return index(sites.size() - 1);
}

Value Emitter::addSite(std::string text, Value memref) {
  auto type = cast<BaseMemRefType>(memref.getType());
  Value site = addSite(std::move(text));
  sites.back().rank = type.hasRank() ? type.getRank() : 0;
  sites.back().elementBytes =
      getStorageBytes(type.getElementType()).value_or(0);
  return site;
}

Value Emitter::getData(Value memref) {
  return memref::ExtractAlignedPointerAsIndexOp::create(*this, memref);
}

std::string Emitter::nameBuffer(Operation *op, bool isWritten) const {
  Operation *original = getOriginal(op);
  if (auto mask = dyn_cast_if_present<vector::MaskOp>(original))
    original = mask.getMaskableOp();
  SmallVector<Value> buffers;
  if (original)
    llvm::copy_if(
        original->getOperands(), std::back_inserter(buffers),
        [](Value value) { return isa<BaseMemRefType>(value.getType()); });
  // An op that was expanded into several accesses is known only as a whole.
  if (isa_and_present<gpu::MemcpyOp>(original))
    std::swap(buffers.front(), buffers.back());
  bool isKnown = buffers.size() == 1 ||
                 isa_and_present<gpu::MemcpyOp, memref::CopyOp>(original);
  std::string name =
      isKnown && options.getName
          ? options.getName(isWritten ? buffers.back() : buffers.front())
          : "";
  return name.empty() ? "a buffer" : name;
}

std::string Emitter::nameOperand(Operation *op, Value operand,
                                 StringRef otherwise) const {
  size_t position =
      llvm::find(op->getOperands(), operand) - op->operand_begin();
  // An op that a pass has made has other operands than its original.
  Operation *written = getOriginal(op);
  if (!written || written->getName() != op->getName())
    return otherwise.str();
  // The name of a pointer says little of what it points to.
  Value original = written->getOperand(position);
  std::string name =
      options.getName && !isa<LLVM::LLVMPointerType>(original.getType())
          ? options.getName(original)
          : "";
  return name.empty() ? otherwise.str() : name;
}

void Emitter::passPlace(std::string text, Value buffer, ValueRange indices) {
  SmallVector<Value> arguments;
  if (isa<MemRefType>(buffer.getType())) {
    arguments = {addSite(std::move(text), buffer),
                 getElementAddress(buffer, indices)};
  } else {
    arguments = {addSite(std::move(text)), toWord(buffer)};
    sites.back().rank = int64_t(indices.size());
  }
  for (size_t dim : llvm::seq(4))
    arguments.push_back(dim < indices.size() ? indices[dim] : index(0));
  call("place", arguments);
}

Value Emitter::getWorkgroupData(const void *key, Value bytes) {
  int64_t id = workgroupBufferIds.try_emplace(key, workgroupBufferIds.size())
                   .first->second;
  return call("workgroup_buffer", {addSite(), index(id), bytes},
              getPointerType());
}

Value Emitter::readLane(Value value, Value lane) {
  Value slot = spill(value);
  Type type = value.getType();
  int64_t bytes = getStorageBytes(type).value_or(
      DataLayout().getTypeSize(converter.convertType(type)));
  call("shuffle",
       {addSite(), slot, index(bytes), index(int64_t(Shuffle::Lane)), lane,
        index(options.target->warpSize)},
       getIndexType());
  return load(type, slot);
}

void Emitter::replace(Operation *op, ValueRange results) {
  moveTo(op);
  for (OpResult result : op->getResults()) {
    unsigned number = result.getResultNumber();
    Value value = number < results.size() ? results[number] : index(0);
    Type type = result.getType(), carrier = getCarrierType(type);
    if (Type held = carrier ? carrier : type;
        value.getType().isIndex() && held.isInteger())
      value = arith::IndexCastOp::create(*this, held, value);
    result.replaceAllUsesWith(castTo(type, value));
  }
  op->erase();
}

Value Emitter::call(StringRef name, ValueRange arguments, Type result) {
  std::string symbol = ("loopmap." + name).str();
  auto callee = symbols.lookup<func::FuncOp>(symbol);
  if (!callee) {
    callee = func::FuncOp::create(
        getLoc(), symbol,
        getFunctionType(arguments.getTypes(),
                        result ? TypeRange(result) : TypeRange()));
    callee.setPrivate();
    symbols.insert(callee);
  }
  auto call = func::CallOp::create(*this, callee, arguments);
  return result ? call.getResult(0) : Value();
}

Value Emitter::query(Query what, int64_t dim) {
  return call("query", {addSite(), index(int64_t(what) + dim)}, getIndexType());
}

Value Emitter::castTo(Type type, Value value) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

Value Emitter::allocate(Type type) {
  Value one = arith::ConstantIntOp::create(*this, 1, 64);
  return LLVM::AllocaOp::create(*this, getPointerType(),
                                converter.convertType(type), one);
}

Value Emitter::load(Type type, Value pointer) {
  return castTo(type, LLVM::LoadOp::create(*this, converter.convertType(type),
                                           pointer, /*alignment=*/1));
}

void Emitter::store(Value value, Value pointer) {
  LLVM::StoreOp::create(*this,
                        castTo(converter.convertType(value.getType()), value),
                        pointer, /*alignment=*/1);
}

Value Emitter::spill(ValueRange values) {
  Type record = LLVM::LLVMStructType::getLiteral(
      getContext(), llvm::map_to_vector(values, [&](Value value) {
        return converter.convertType(value.getType());
      }));
  Value slot = allocate(record);
  for (auto [field, value] : llvm::enumerate(values))
    store(value,
          LLVM::GEPOp::create(*this, getPointerType(), record, slot,
                              ArrayRef<LLVM::GEPArg>{0, int32_t(field)}));
  return slot;
}

func::FuncOp Emitter::addFunction(StringRef name, TypeRange inputs) {
  auto function =
      func::FuncOp::create(getLoc(), name, getFunctionType(inputs, {}));
  function.addEntryBlock();
  symbols.insert(function);
  return function;
}

Value Emitter::getAddress(func::FuncOp function) {
  return func::ConstantOp::create(*this, function.getFunctionType(),
                                  function.getSymName());
}

Emitter::Closure Emitter::outline(Region &body) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(body, used);
  SmallVector<Value> captured, constants;
  SmallVector<Type> fields;
  for (Value value : used) {
    if (matchPattern(value, m_Constant())) {
      constants.push_back(value);
    } else {
      captured.push_back(value);
      fields.push_back(converter.convertType(value.getType()));
    }
  }

  Type record = LLVM::LLVMStructType::getLiteral(getContext(), fields);
  auto getField = [&](Value base, int32_t field) -> Value {
    return LLVM::GEPOp::create(*this, getPointerType(), record, base,
                               ArrayRef<LLVM::GEPArg>{0, field});
  };
  Value captures = allocate(record);
  for (auto [field, value] : llvm::enumerate(captured))
    store(value, getField(captures, field));

  func::FuncOp function = addFunction("loopmap.body", getPointerType());
  Closure closure{getAddress(function), captures};

  InsertionGuard guard(*this);
  Block &entry = function.front();
  setInsertionPointToEnd(&entry);
  for (Value value : constants)
    replaceAllUsesInRegionWith(
        value, clone(*value.getDefiningOp())->getResult(0), body);
  for (auto [field, value] : llvm::enumerate(captured))
    replaceAllUsesInRegionWith(
        value, load(value.getType(), getField(entry.getArgument(0), field)),
        body);
  entry.getOperations().splice(entry.end(), body.front().getOperations());
  body.front().erase();
  function.getBlocks().splice(function.end(), body.getBlocks());
  return closure;
}
