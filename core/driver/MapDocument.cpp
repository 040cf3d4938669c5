//===- MapDocument.cpp - Greedy mappings as text edits --------------------===//

#include "core/driver/MapDocument.h"

#include "core/driver/CheckDocument.h"
#include "core/nest/GreedyMapper.h"
#include "core/source/OpSyntax.h"

using namespace loopmap;

std::vector<TextEdit> loopmap::mapLoops(const ParsedUnit &unit,
                                        Operation *scope,
                                        MappingPolicy policy) {
  std::vector<TextEdit> edits;
  for (auto [loop, mapping] : mapGreedily(scope, policy))
    llvm::append_range(edits, setMapping(unit, loop, mapping));
  return edits;
}

MappedDocument loopmap::mapDocument(Parser &parser, const Document &document,
                                    MappingPolicy policy) {
  MappedDocument mapped;
  for (TextRange range : document.getChunks()) {
    ParsedUnit chunk = parser.parseChunk(document, range);
    for (Finding finding : chunk.getFindings()) {
      // Even a warning means that loops went unseen.
      finding.severity = Severity::Error;
      moveToDocument(finding, chunk.getLayout(), document);
      mapped.findings.push_back(std::move(finding));
    }
    if (!chunk.isValid())
      continue;
    for (TextEdit &edit : mapLoops(chunk, chunk.getModule(), policy)) {
      moveToDocument(edit, chunk.getLayout(), document);
      mapped.edits.push_back(std::move(edit));
    }
  }
  return mapped;
}
