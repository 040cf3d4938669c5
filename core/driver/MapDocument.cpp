//===- MapDocument.cpp - Greedy mappings as text edits --------------------===//

#include "core/driver/MapDocument.h"

#include "core/driver/CheckDocument.h"
#include "core/driver/Contained.h"
#include "core/edits/Tiling.h"
#include "core/schedule/GreedyMapper.h"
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

static void mapChunk(const ParsedUnit &chunk, const Document &document,
                     MappingPolicy policy, ArrayRef<int64_t> tile,
                     MappedDocument &mapped) {
  NameMaker names(chunk);
  mapped.left.count(chunk.getOps(), {});
  for (auto [loop, mapping] : mapGreedily(chunk.getModule(), policy)) {
    bool isTiled = !tile.empty() && isFlatLoop(loop);
    if (auto obstacle =
            isTiled ? findTilingObstacle(chunk, loop, tile) : std::nullopt) {
      mapped.untiled.push_back(
          {chunk.getLayout().toDocument(chunk.getNameRange(loop)), *obstacle});
      isTiled = false;
    }
    for (TextEdit &edit : isTiled ? tileAndMap(chunk, loop, tile, policy, names)
                                  : setMapping(chunk, loop, mapping)) {
      moveToDocument(edit, chunk.getLayout(), document);
      mapped.edits.push_back(std::move(edit));
    }
  }
}

MappedDocument loopmap::mapDocument(Parser &parser, const Document &document,
                                    unsigned release, MappingPolicy policy,
                                    ArrayRef<int64_t> tile) {
  MappedDocument mapped;
  for (TextRange range : document.getChunks()) {
    ParsedUnit chunk = parser.parseChunk(document, range);
    std::vector<Finding> obstacles = chunk.getObstacles(release);
    for (Finding &finding : obstacles)
      moveToDocument(mapped.findings.emplace_back(finding), chunk.getLayout(),
                     document);
    if (!chunk.isValid() || !obstacles.empty())
      continue;
    if (auto crash =
            runContained(chunk, "the mapping", getFirstPlace(chunk), [&] {
              mapChunk(chunk, document, policy, tile, mapped);
            })) {
      moveToDocument(*crash, chunk.getLayout(), document);
      mapped.findings.push_back(std::move(*crash));
    }
  }
  return mapped;
}
