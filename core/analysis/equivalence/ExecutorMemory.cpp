//===- ExecutorMemory.cpp - Buffers that hold terms -----------------------===//

#include "core/analysis/equivalence/Executor.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Builders.h"

using namespace loopmap;
using namespace loopmap::equivalence;

std::optional<size_t> Executor::addBuffer(std::string name, MemRefType type,
                                          uint64_t elements) {
  auto [scalar, lanes] = getScalars(type.getElementType());
  uint64_t cells = llvm::SaturatingMultiply<uint64_t>(elements, lanes);
  if (cellsLeft < 0 || cells > uint64_t(cellsLeft)) {
    result.isTooLarge = true;
    fail("its buffers are too large to hold symbols");
    return std::nullopt;
  }
  cellsLeft -= int64_t(cells) + leastCells;
  stepsLeft -= int64_t(cells) / 16;
  buffers.push_back({.name = std::move(name),
                     .scalar = scalar,
                     .scalarBytes = getScalarBytes(scalar),
                     .cells = std::vector<TermId>(cells, undefinedTerm),
                     .isWorkgroup = isWorkgroupMemory(type)});
  return buffers.size() - 1;
}

bool Executor::allocate(Thread &thread, const Instruction &op) {
  uint64_t elements = 1;
  for (Register each : op.in) {
    Scalar size = thread.registers[each];
    if (size.term)
      return failOnData(size, "the size of " + op.name);
    elements = llvm::SaturatingMultiply<uint64_t>(elements, size.number);
  }
  std::optional<size_t> buffer = addBuffer(op.name, op.memref, elements);
  if (!buffer)
    return false;
  buffers[*buffer].isOnStack = isa<memref::AllocaOp>(op.op);
  thread.registers[op.out[0]] = {int64_t(*buffer)};
  return true;
}

bool Executor::findGlobal(Thread &thread, const Instruction &op) {
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
      op.op, cast<memref::GetGlobalOp>(op.op).getNameAttr());
  bool isShared = isWorkgroupMemory(op.memref);
  if (isShared ? !blockThreads
               : !global.getConstant() &&
                     global->getParentOp() != program.function->getParentOp())
    return fail("the global @" + global.getSymName() + " is not modelled here");
  auto [entry, isNew] =
      (isShared ? blockGlobals : globals).try_emplace(global, buffers.size());
  thread.registers[op.out[0]] = {int64_t(entry->second)};
  if (!isNew)
    return true;
  if (!addBuffer(("@" + global.getSymName()).str(), op.memref,
                 op.memref.getNumElements()))
    return false;
  if (isShared)
    return true;

  Buffer &buffer = buffers.back();
  buffer.isReadOnly = global.getConstant();
  Attribute first = global.getInitialValueAttr();
  bool isFixed = buffer.isReadOnly && isa_and_present<ElementsAttr>(first);
  Attribute name = isFixed ? nullptr : global.getSymNameAttr();
  buffer.input = globalNumbers
                     .try_emplace({name, first}, options.arguments.size() +
                                                     globalNumbers.size())
                     .first->second;
  llvm::fill(buffer.cells, noTerm);
  if (auto dense = dyn_cast_if_present<DenseIntOrFPElementsAttr>(first);
      isFixed && dense && dense.getElementType().isIntOrIndexOrFloat())
    for (auto [cell, value] :
         llvm::zip(buffer.cells, dense.getValues<Attribute>()))
      cell = terms.getConstant(cast<TypedAttr>(value));
  return true;
}

bool Executor::release(Thread &thread, const Instruction &op) {
  Scalar number = thread.registers[op.in[0]];
  if (number.term)
    return failOnData(number, "a buffer");
  Buffer &buffer = buffers[number.number];
  if (buffer.isFreed || buffer.input || buffer.isOnStack)
    return fail(buffer.name + " is freed, and is not its to free");
  if (!watch({size_t(number.number), 0, int64_t(buffer.cells.size())}, true))
    return false;
  cellsLeft += int64_t(buffer.cells.size());
  buffer = {.name = buffer.name, .isFreed = true};
  return true;
}

bool Executor::locate(const Thread &thread, const Instruction &op,
                      Place &place) {
  const Scalar *registers = thread.registers.data();
  const Register *in = op.in.data(), *sizes = in + ViewLayout::FirstSize;
  for (const Register *each = in; each != sizes + 3 * size_t(op.rank); ++each)
    if (registers[*each].term)
      return failOnData(registers[*each], "an address");
  place.buffer = registers[in[ViewLayout::Buffer]].number;
  const Buffer &buffer = buffers[place.buffer];
  if (buffer.isFreed)
    return fail(buffer.name + " is used after it is freed");
  __int128 element = registers[in[ViewLayout::Offset]].number;
  bool isInside = true;
  for (unsigned dim = 0; dim < op.rank; ++dim) {
    int64_t index = registers[sizes[2 * op.rank + dim]].number;
    isInside &= index >= 0 && index < registers[sizes[dim]].number;
    element += __int128(index) * registers[sizes[op.rank + dim]].number;
  }
  // Only a buffer of bytes is viewed as another type, or from another start.
  place.count = op.bytes == buffer.scalarBytes ? 1 : op.bytes;
  __int128 first = (element * op.lanes + op.number) * place.count +
                   registers[in[ViewLayout::Start]].number;
  place.first = int64_t(first);
  return (isInside && first >= 0 &&
          first + place.count <= __int128(buffer.cells.size())) ||
         fail("an access may leave " + buffer.name);
}

bool Executor::watch(Place place, bool isWrite, OperatorId update) {
  if (!races.isConcurrent() || place.count == 0)
    return true;
  Buffer &buffer = buffers[place.buffer];
  if (buffer.histories.empty())
    buffer.histories.resize(buffer.cells.size());
  for (int64_t cell = place.first; cell < place.first + place.count; ++cell)
    if (RaceDetector::History &history = buffer.histories[cell];
        isWrite ? !races.write(history, buffer.isWorkgroup, update)
                : !races.read(history, buffer.isWorkgroup))
      return fail("two threads or iterations may race on " + buffer.name);
  return true;
}

TermId Executor::readCells(Place place, Type type) {
  Buffer &buffer = buffers[place.buffer];
  TermId &value = buffer.cells[place.first];
  if (!value)
    value = terms.getInput(buffer.scalar, *buffer.input, place.first);
  ArrayRef<TermId> rest =
      ArrayRef(buffer.cells).slice(place.first + 1, place.count - 1);
  auto areAll = [&](TermId wanted) {
    return llvm::all_of(rest, [&](TermId cell) { return cell == wanted; });
  };
  if (value == undefinedTerm && (areAll(continuedTerm) || areAll(value)))
    return undefinedTerm;
  return areAll(continuedTerm) && terms.getType(value) == type ? value
                                                               : opaqueTerm;
}

void Executor::writeCells(Place place, TermId value) {
  Buffer &buffer = buffers[place.buffer];
  buffer.isWritten = true;
  buffer.cells[place.first] = value;
  for (int64_t rest = 1; rest < place.count; ++rest)
    buffer.cells[place.first + rest] = continuedTerm;
}

/// An element of an input that nothing writes is a function of its indices.
bool Executor::gather(Thread &thread, const Instruction &op) {
  std::vector<Scalar> &registers = thread.registers;
  ArrayRef<Register> view = ArrayRef(op.in).drop_back(op.rank);
  for (Register each : view)
    if (registers[each].term)
      return failOnData(registers[each], "an address");
  Buffer &buffer = buffers[registers[view[ViewLayout::Buffer]].number];
  ArrayRef<Register> sizes = view.slice(ViewLayout::FirstSize, op.rank);
  if (!buffer.input || buffer.isWritten || buffer.scalar != op.scalar ||
      op.lanes != 1) {
    result.needsSizes = true;
    return fail("an index into " + buffer.name + " depends on data");
  }
  buffer.isReadOnly = true;

  Builder builder(op.op->getContext());
  Type index = builder.getIndexType();
  OperatorId isBelow =
      terms.operators.get({Meaning::Compare, builder.getI1Type(), index,
                           nullptr, uint8_t(arith::CmpIPredicate::ult)});
  OperatorId moveOn = terms.operators.get(
      {Meaning::Other, op.scalar, op.scalar, builder.getStringAttr("gather")});
  TermId value = terms.getInput(op.scalar, *buffer.input,
                                registers[view[ViewLayout::Offset]].number +
                                    registers[view[ViewLayout::Start]].number);
  for (auto [size, stride, subscript] :
       llvm::zip(sizes, view.take_back(op.rank),
                 ArrayRef(op.in).take_back(op.rank))) {
    TermId at = toTerm(registers[subscript], index);
    require(thread, terms.apply(isBelow, at, toTerm(registers[size], index)));
    value = terms.apply(moveOn, value, at, toTerm(registers[stride], index));
  }
  require(thread, value);
  registers[op.out[0]] = {0, value};
  thread.lastRead = {};
  return true;
}

bool Executor::load(Thread &thread, const Instruction &op) {
  for (size_t at = op.in.size() - op.rank; at < op.in.size(); ++at)
    if (thread.registers[op.in[at]].term)
      return gather(thread, op);
  Place &place = thread.lastRead;
  if (!locate(thread, op, place) || !watch(place, /*isWrite=*/false))
    return false;
  thread.registers[op.out[0]] = toScalar(readCells(place, op.scalar));
  return true;
}

bool Executor::store(Thread &thread, const Instruction &op) {
  Place place;
  bool isUpdate = op.code == Code::Update;
  if (!locate(thread, op, place) ||
      !watch(place, /*isWrite=*/true, isUpdate ? op.id + 1 : 0))
    return false;
  Buffer &buffer = buffers[place.buffer];
  if (buffer.isReadOnly)
    return fail(buffer.name +
                " is written, and is constant or read at an index "
                "that depends on data");
  if (llvm::is_contained(ArrayRef(buffer.cells).slice(place.first, place.count),
                         inFlightTerm))
    return fail(buffer.name +
                " is written while an async copy to it is in flight");

  TermId value = toTerm(thread.registers[op.in.back()], op.scalar);
  if (isUpdate) {
    Operator update = terms.operators[op.id];
    if (races.isConcurrent())
      update.liberties |= mayReorder;
    value = terms.apply(terms.operators.get(update),
                        readCells(place, op.scalar), value);
  }
  if (!thread.path.empty()) {
    TermId old = readCells(place, op.scalar);
    OperatorId select = terms.operators.get(
        {Meaning::Select, op.scalar, IntegerType::get(op.op->getContext(), 1)});
    for (auto [test, holds] : llvm::reverse(thread.path))
      value =
          terms.apply(select, test, holds ? value : old, holds ? old : value);
  }
  if (op.code != Code::StoreLater) {
    writeCells(place, value);
    return true;
  }
  thread.copies.back().push_back(
      {place, value, (&op)[-1].code == Code::Load ? thread.lastRead : Place()});
  buffer.isWritten = true;
  std::fill_n(&buffer.cells[place.first], place.count, inFlightTerm);
  return true;
}

/// A copy reads and writes at some time between its start and this.
bool Executor::awaitCopies(Thread &thread, size_t groupsLeft) {
  for (; thread.copies.size() > groupsLeft + 1; thread.copies.pop_front())
    for (const auto &[place, value, source] : thread.copies.front()) {
      if (buffers[place.buffer].isFreed ||
          (source.count && (buffers[source.buffer].isFreed ||
                            readCells(source, terms.getType(value)) != value)))
        return fail("a buffer changes while an async copy is in flight");
      if (!watch(source, /*isWrite=*/false) || !watch(place, /*isWrite=*/true))
        return false;
      writeCells(place, value);
    }
  return true;
}
