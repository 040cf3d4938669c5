//===- CheckCallees.cpp - What a unit cannot see of its callees -----------===//

#include "core/driver/CheckCallees.h"
#include "core/driver/CheckDocument.h"
#include "core/facts/GpuOps.h"
#include "core/source/Lexer.h"

#include "llvm/ADT/SetVector.h"

using namespace loopmap;

static bool mayHinderKernel(StringRef text, TextRange range) {
  Lexer lexer(text.take_front(range.end), range.begin);
  for (Token token = lexer.next(); token.kind != Token::End;
       token = lexer.next())
    if (StringRef name = token.range.in(text).trim('"');
        isGpuOpName(name) || name == "memref.dealloc")
      return true;
  return false;
}

void loopmap::checkCallees(Parser &parser, const Document &document,
                           ArrayRef<const Unit *> callers,
                           const PlanOptions &options,
                           std::vector<Finding> &findings) {
  const UnitTable &table = document.getUnitTable();
  llvm::SetVector<uint32_t> reached;
  auto addCallees = [&](uint32_t item) {
    table.resolveReferences(item, [&](const Name &name, uint32_t definition) {
      if (name.isSymbol && definition != UnitTable::none && definition != item)
        reached.insert(definition);
    });
  };
  for (const Unit *unit : callers)
    llvm::for_each(unit->ownItems, addCallees);
  llvm::SetVector<uint32_t> chunks;
  for (size_t next = 0; next < reached.size();) {
    uint32_t item = reached[next++];
    addCallees(item);
    if (mayHinderKernel(document.getText(), document.getItems()[item].range))
      chunks.insert(table.getScope(item).chunk);
  }

  for (uint32_t number : chunks) {
    ParsedUnit chunk =
        parser.parseChunk(document, document.getChunks()[number]);
    if (!chunk.isValid())
      continue;
    for (Finding &finding :
         checkContained(chunk, {options, Lowering::Loopmap}).findings) {
      moveToDocument(finding, chunk.getLayout(), document);
      if (finding.rule == "cannot-lower" &&
          !llvm::is_contained(findings, finding))
        findings.push_back(std::move(finding));
    }
  }
}
