//===- StandInOperands.cpp - Gives stand-ins their operands ---------------===//

#include "core/text/source/StandInOperands.h"
#include "core/text/source/Foreign.h"

#include "mlir/IR/Dominance.h"
#include "llvm/ADT/StringExtras.h"

using namespace loopmap;

WrittenOps loopmap::connectStandIns(const SyntaxTree &tree,
                                    const StandIns &standIns,
                                    const ParsedUnit &unit,
                                    AsmParserState &state) {
  DenseMap<size_t, ValueRange> values;
  DenseMap<size_t, Operation *> ops;
  for (const auto &definition : state.getOpDefs()) {
    ops[unit.getNameRange(definition.op).begin] = definition.op;
    for (const auto &group : definition.resultGroups)
      if (std::optional<TextRange> range = unit.findRange(group.definition.loc))
        values[range->begin] =
            definition.op->getResults().drop_front(group.startIndex);
  }
  for (const auto &definition : state.getBlockDefs())
    for (auto [index, argument] : llvm::enumerate(definition.arguments))
      if (std::optional<TextRange> range = unit.findRange(argument.loc))
        values[range->begin] =
            definition.block->getArguments().drop_front(index);

  DominanceInfo dominance;
  for (const Statement &statement : tree.all) {
    Operation *op = ops.lookup(tree.tokens[statement.name].range.begin);
    if (!standIns.standsIn(statement) || !op || !isStandIn(op))
      continue;
    SmallVector<Value> operands;
    for (size_t use : statement.uses) {
      size_t offset = tree.tokens[use].range.begin;
      auto found = tree.definitionAt.find(offset);
      if (found == tree.definitionAt.end())
        continue;
      ValueRange group = values.lookup(
          tree.tokens[tree.definitions[found->second].token].range.begin);
      unsigned index = 0;
      llvm::to_integer(tree.spell(use).split('#').second, index);
      if (index >= group.size())
        continue;
      Value value = group[index];
      state.addUses(value,
                    SMLoc::getFromPointer(unit.getText().data() + offset));
      Operation *isolated =
          op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>();
      // Where the order of ops is free, a later value may close a cycle.
      bool isOrdered =
          tree.definitions[found->second].token < statement.first ||
          (dominance.hasSSADominance(value.getParentRegion()) &&
           dominance.isReachableFromEntry(op->getBlock()));
      if (isOrdered && dominance.properlyDominates(value, op) &&
          !(value.getDefiningOp() && value.getDefiningOp()->isAncestor(op)) &&
          isolated->isAncestor(value.getParentRegion()->getParentOp()))
        operands.push_back(value);
    }
    op->setOperands(operands);
  }

  return {std::move(ops), std::move(values)};
}
