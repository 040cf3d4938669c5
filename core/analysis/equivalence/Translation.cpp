//===- Translation.cpp - Functions and their values as instructions -------===//

#include "core/analysis/equivalence/Translator.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

using namespace loopmap;
using namespace loopmap::equivalence;

static constexpr size_t mostInstructions = 500'000, mostLanes = 1 << 14;

std::pair<Type, unsigned> equivalence::getScalars(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return {vector.getElementType(), vector.getNumElements()};
  if (auto matrix = dyn_cast<gpu::MMAMatrixType>(type))
    return {matrix.getElementType(), llvm::product_of(matrix.getShape())};
  return {type, 1};
}

static bool isModelled(Type type) {
  if (auto memref = dyn_cast<MemRefType>(type))
    return memref.isStrided() && isModelled(memref.getElementType()) &&
           getScalarBytes(getScalars(memref.getElementType()).first) != 0;
  if (auto vector = dyn_cast<VectorType>(type))
    return !vector.isScalable() &&
           size_t(vector.getNumElements()) <= mostLanes &&
           isModelled(vector.getElementType());
  return !isa<ShapedType>(type) &&
         (!type.isIntOrFloat() || type.getIntOrFloatBitWidth() <= 64);
}

size_t equivalence::countRegisters(Type type) {
  if (!isModelled(type))
    return 1;
  if (auto memref = dyn_cast<MemRefType>(type))
    return ViewLayout::getCount(memref.getRank());
  return getScalars(type).second;
}

Registers Translator::allocate(size_t count) {
  Registers registers;
  while (registers.size() < count)
    registers.push_back(program.registerCount++);
  return registers;
}

Registers Translator::allocate(Type type) {
  return allocate(countRegisters(type));
}

Registers Translator::get(ValueRange range) const {
  Registers registers;
  for (Value value : range)
    registers.append(values.at(value));
  return registers;
}

Register Translator::getIndex(OpFoldResult index) {
  if (auto value = dyn_cast<Value>(index))
    return getOne(value);
  return this->index(*getConstantIntValue(index));
}

void Translator::bind(ValueRange range, ArrayRef<Register> registers) {
  for (Value value : range) {
    size_t count = countRegisters(value.getType());
    values[value] = Registers(registers.take_front(count));
    registers = registers.drop_front(count);
  }
}

Register Translator::constant(TypedAttr value) {
  auto [entry, isNew] = constants.try_emplace(value, program.registerCount);
  if (isNew) {
    program.constants.emplace_back(program.registerCount++, value);
    if (value)
      knownValues[entry->second] = folder.getConstant(value);
  }
  return entry->second;
}

size_t Translator::emit(Code code, ArrayRef<Register> in,
                        ArrayRef<Register> out, int64_t number) {
  program.instructions.push_back({.code = code,
                                  .in = Registers(in),
                                  .out = Registers(out),
                                  .op = current,
                                  .number = number});
  return program.instructions.size() - 1;
}

void Translator::stop(const Twine &obstacle) {
  emit(Code::Stop, {}, {}, program.obstacles.size());
  program.obstacles.push_back(obstacle.str());
}

Register Translator::compute(Operator op, ArrayRef<Register> operands) {
  op.liberties |= combinerLiberties;
  OperatorId id = operators.get(op);
  TermId a = knownValues.lookup(operands.front());
  TermId b = operands.size() == 2 ? knownValues.lookup(operands[1]) : noTerm;
  if (a && (b || operands.size() == 1))
    if (TermId folded = folder.apply(id, a, b);
        folder[folded].kind == Term::Constant) {
      APInt bits =
          APInt(64, folder.getBits(folded))
              .trunc(op.type.isIndex() ? 64 : op.type.getIntOrFloatBitWidth());
      auto real = dyn_cast<FloatType>(op.type);
      return constant(real ? TypedAttr(builder.getFloatAttr(
                                 real, APFloat(real.getFloatSemantics(), bits)))
                           : builder.getIntegerAttr(op.type, bits));
    }
  // Most of the arithmetic of views changes nothing.
  if (b && ((op.meaning == Meaning::Add && folder.getBits(b) == 0) ||
            (op.meaning == Meaning::Multiply && folder.getBits(b) == 1)))
    return operands[0];
  Registers result = allocate(1);
  program.instructions[emit(Code::Compute, operands, result)].id = id;
  return result[0];
}

Register Translator::compute(Meaning meaning, Type type, Register a, Register b,
                             Liberties liberties) {
  return compute({.meaning = meaning,
                  .type = type,
                  .operandType = type,
                  .liberties = liberties},
                 {a, b});
}

Register Translator::compare(arith::CmpIPredicate predicate, Register a,
                             Register b) {
  return compute({Meaning::Compare, builder.getI1Type(), builder.getIndexType(),
                  nullptr, uint8_t(predicate)},
                 {a, b});
}

Register Translator::select(Type type, Register condition, Register a,
                            Register b) {
  if (a == b)
    return a;
  type =
      isa<MemRefType>(type) ? builder.getIndexType() : getScalars(type).first;
  return compute({Meaning::Select, type, builder.getI1Type()},
                 {condition, a, b});
}

Register Translator::multiplyAdd(Type type, ArrayRef<Register> operands,
                                 Liberties liberties) {
  bool isReal = isa<FloatType>(type);
  Register product =
      compute(isReal ? Meaning::MultiplyF : Meaning::Multiply, type,
              operands[0], operands[1], isReal ? liberties : 0);
  return compute(isReal ? Meaning::AddF : Meaning::Add, type, product,
                 operands[2], isReal ? liberties : 0);
}

void Translator::emitIf(Register condition, function_ref<void()> whenTrue,
                        function_ref<void()> whenFalse) {
  size_t start = emit(Code::If, condition);
  whenTrue();
  size_t middle = emit(Code::Else, condition);
  if (whenFalse)
    whenFalse();
  size_t end = emit(Code::EndIf, condition);
  program.instructions[start].target = middle;
  program.instructions[middle].target = end;
}

Registers Translator::emitFor(
    LoopKind kind, Register lower, Register upper, Register step,
    ArrayRef<Register> first,
    function_ref<Registers(Register, ArrayRef<Register>)> writeBody) {
  Registers in = {lower, upper, step}, out = allocate(1 + first.size());
  in.append(first.begin(), first.end());
  size_t start = emit(Code::For, in, out, int64_t(kind));
  size_t end =
      emit(Code::EndFor, writeBody(out[0], ArrayRef(out).drop_front()));
  program.instructions[start].target = end;
  program.instructions[end].target = start;
  return Registers(ArrayRef(out).drop_front());
}

bool Translator::translateElementwise(Operation *op) {
  if (op->getNumResults() == 0)
    return false;
  auto [type, lanes] = getScalars(op->getResult(0).getType());
  if (Attribute value; matchPattern(op, m_Constant(&value))) {
    Registers registers;
    if (isa<ub::PoisonAttr>(value) && !isa<MemRefType>(type))
      registers.assign(lanes, constant(nullptr));
    else if (isa<IntegerAttr, FloatAttr>(value) &&
             cast<TypedAttr>(value).getType() == type)
      registers.push_back(constant(cast<TypedAttr>(value)));
    else if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value);
             dense && type.isIntOrIndexOrFloat())
      for (Attribute lane : dense.getValues<Attribute>())
        registers.push_back(constant(cast<TypedAttr>(lane)));
    else
      return false;
    bind(op->getResults(), registers);
    return true;
  }

  bool isFma = isa<math::FmaOp, vector::FMAOp>(op);
  for (OpResult result : op->getResults()) {
    std::optional<Operator> described =
        describeOperator(op, result.getResultNumber());
    if (!described && !isFma)
      return false;
    Registers registers;
    for (size_t lane : llvm::seq(countRegisters(result.getType()))) {
      Registers in;
      for (Value operand : op->getOperands()) {
        const Registers &all = values.at(operand);
        in.push_back(all[all.size() == 1 ? 0 : lane]);
      }
      if (isFma)
        registers.push_back(multiplyAdd(
            type, in, isFused | (described ? described->liberties : 0)));
      else if (described->meaning == Meaning::Select)
        registers.push_back(select(result.getType(), in[0], in[1], in[2]));
      else if (isa<MemRefType>(result.getType()))
        return false;
      else
        registers.push_back(compute(*described, in));
    }
    values[result] = registers;
  }
  return true;
}

static bool hasModelledTypes(Operation *op) {
  bool isKnown = llvm::all_of(op->getOperandTypes(), isModelled) &&
                 llvm::all_of(op->getResultTypes(), isModelled);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      isKnown &= llvm::all_of(block.getArgumentTypes(), isModelled);
  return isKnown;
}

void Translator::translateOp(Operation *op) {
  current = op;
  bool isFull = program.instructions.size() > mostInstructions;
  if (!isFull && hasModelledTypes(op) &&
      (translateElementwise(op) || translateControl(op) || translateView(op) ||
       translateMemory(op) || translateVector(op) || translateGpu(op)))
    return;
  current = op;
  stop(isFull ? "it has too many ops"
              : "'" + op->getName().getStringRef() + "' is not modelled");
  for (Value result : op->getResults())
    values[result] = allocate(result.getType());
}

Program Translator::run(func::FuncOp function) {
  program.function = function;
  current = function;
  callStack.push_back(function);
  for (Value argument : function.getArguments())
    program.arguments.push_back(values[argument] =
                                    allocate(argument.getType()));
  if (!llvm::all_of(function.getArgumentTypes(), isModelled) ||
      !llvm::all_of(function.getResultTypes(), isModelled)) {
    program.arguments.clear();
    stop("the type of an argument or a result is not modelled");
    return std::move(program);
  }
  Registers all = translateRegion(function.getBody(), {});
  emit(Code::Return);
  ArrayRef<Register> rest = all;
  for (Type type : function.getResultTypes()) {
    program.results.emplace_back(rest.take_front(countRegisters(type)));
    rest = rest.drop_front(countRegisters(type));
  }
  return std::move(program);
}

Program equivalence::translate(func::FuncOp function, OperatorTable &operators,
                               const ProofOptions &options) {
  return Translator(operators, options, function.getContext()).run(function);
}
