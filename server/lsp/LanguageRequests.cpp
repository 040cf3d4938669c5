//===- LanguageRequests.cpp - Requests that any MLIR can answer -----------===//

#include "core/features/ide/Bytecode.h"
#include "core/features/ide/Completion.h"
#include "core/features/ide/Documentation.h"
#include "core/features/ide/Folding.h"
#include "core/features/ide/Hover.h"
#include "core/features/ide/Navigation.h"
#include "core/features/ide/Outline.h"
#include "server/lsp/PlainText.h"
#include "server/lsp/Request.h"

#include "llvm/Support/Base64.h"
#include "llvm/Support/FileSystem.h"

using namespace loopmap;
using llvm::lsp::CompletionItemKind;

/// At `capability`, the editor lists its formats in the order of its liking.
static json::Value encodeMarkdown(const Client &client, StringRef capability,
                                  const std::string &markdown) {
  const json::Value *formats = client.getCapability(capability);
  const json::Array *list = formats ? formats->getAsArray() : nullptr;
  bool isPlain = list && llvm::find(*list, json::Value("plaintext")) <=
                             llvm::find(*list, json::Value("markdown"));
  return json::Object{
      {"kind", isPlain ? "plaintext" : "markdown"},
      {"value", makeString(isPlain ? convertToPlainText(markdown) : markdown)}};
}

static Expected<json::Value> onHover(Request &request) {
  OpenFile &file = *request.file;
  std::optional<Hover> hover =
      getHover(file.analysis, request.offset, file.getIdeOptions());
  if (!hover)
    return nullptr;
  return json::Object{
      {"range", file.encodeRange(hover->range)},
      {"contents",
       encodeMarkdown(request.client, "textDocument.hover.contentFormat",
                      hover->markdown)}};
}

static Expected<json::Value> onSignatureHelp(Request &request) {
  std::optional<Signature> signature =
      getSignature(request.file->analysis, request.offset);
  if (!signature)
    return nullptr;
  bool takesOffsets =
      request.client.supports("textDocument.signatureHelp.signatureInformation."
                              "parameterInformation.labelOffsetSupport");
  auto getColumn = [&](size_t offset) {
    return countColumns(signature->syntax.take_front(offset),
                        request.file->unit);
  };
  json::Array parameters;
  for (const auto &[range, summary] : signature->parameters)
    parameters.push_back(json::Object{
        {"label", takesOffsets ? json::Value(json::Array{getColumn(range.begin),
                                                         getColumn(range.end)})
                               : range.in(signature->syntax)},
        {"documentation", convertToPlainText(summary)}});
  // An index past the end marks no parameter.
  size_t active = signature->active.value_or(parameters.size());
  return json::Object{{"signatures", json::Array{json::Object{
                                         {"label", signature->syntax},
                                         {"documentation", signature->summary},
                                         {"parameters", std::move(parameters)},
                                         {"activeParameter", active}}}},
                      {"activeSignature", 0},
                      {"activeParameter", active}};
}

static json::Value encodeLineStart(size_t line) {
  json::Value start = json::Object{{"line", line}, {"character", 0}};
  return json::Object{{"start", start}, {"end", start}};
}

static Expected<json::Value> onDefinition(Request &request) {
  json::Array locations;
  auto found = findOccurrences(request.file->analysis, request.offset,
                               /*withUses=*/false);
  if (found && found->definition)
    return json::Array{request.file->encodeLocation(*found->definition)};
  if (std::optional<ReferenceEntry> entry =
          findReferenceAt(request.file->analysis, request.offset);
      entry && !entry->file.empty())
    locations.push_back(
        json::Object{{"uri", getURIOfPath(entry->file)},
                     {"range", encodeLineStart(entry->line - 1)}});
  return locations;
}

static Expected<json::Value> onReferences(Request &request) {
  auto found = findOccurrences(request.file->analysis, request.offset);
  if (!found)
    return json::Array();
  const json::Object *context = request.params.getObject("context");
  if (found->definition &&
      (!context || context->getBoolean("includeDeclaration") != false))
    found->uses.insert(found->uses.begin(), *found->definition);
  return request.stream([&](json::OStream &os) {
    for (TextRange use : found->uses)
      os.object([&] {
        os.attribute("uri", request.file->uri);
        request.file->writeRange(os, "range", use);
      });
  });
}

static Expected<json::Value> onHighlight(Request &request) {
  constexpr int read = 2, write = 3;
  auto found = findOccurrences(request.file->analysis, request.offset);
  if (!found)
    return json::Array();
  if (found->definition)
    found->uses.insert(found->uses.begin(), *found->definition);
  return request.stream([&](json::OStream &os) {
    for (TextRange use : found->uses)
      os.object([&] {
        request.file->writeRange(os, "range", use);
        os.attribute("kind", use == found->definition ? write : read);
      });
  });
}

static Expected<json::Value> onPrepareRename(Request &request) {
  OpenFile &file = *request.file;
  auto found =
      findOccurrences(file.analysis, request.offset, /*withUses=*/false);
  if (!found || !found->definition || !found->current.touches(request.offset))
    return nullptr;
  StringRef text = file.document.getText();
  return json::Object{
      {"range", file.encodeRange(found->current)},
      {"placeholder", makeString(getBareName(text, found->current).in(text))}};
}

static Expected<json::Value> onRename(Request &request) {
  Expected<std::vector<TextEdit>> edits =
      rename(request.file->analysis, request.offset,
             request.params.getString("newName").value_or(""));
  if (!edits)
    return edits.takeError();
  return request.file->encodeWorkspaceEdit(*edits);
}

static Expected<json::Value> onFoldingRanges(Request &request) {
  const json::Value *limit =
      request.client.getCapability("textDocument.foldingRange.rangeLimit");
  std::vector<Fold> folds =
      getFolds(request.file->document,
               limit ? limit->getAsUINT64().value_or(SIZE_MAX) : SIZE_MAX);
  return request.stream([&](json::OStream &os) {
    for (const Fold &fold : folds)
      os.object([&] {
        os.attribute("startLine", fold.firstLine);
        os.attribute("endLine", fold.lastLine);
        if (fold.isComment)
          os.attribute("kind", "comment");
        if (!fold.label.empty())
          os.attribute("collapsedText", makeString(fold.label));
      });
  });
}

static int encodeKind(Completion::Kind kind) {
  // In the order of the enum.
  constexpr CompletionItemKind kinds[] = {
      CompletionItemKind::Module,   CompletionItemKind::Field,
      CompletionItemKind::Variable, CompletionItemKind::Reference,
      CompletionItemKind::Function, CompletionItemKind::Constant,
      CompletionItemKind::Keyword,  CompletionItemKind::EnumMember,
      CompletionItemKind::Snippet};
  return llvm::to_underlying(kinds[llvm::to_underlying(kind)]);
}

/// The kind, or else the nearest that the editor knows, if there is one.
static std::optional<int> fitKind(int kind, const json::Value *valueSet) {
  const json::Array *known = valueSet ? valueSet->getAsArray() : nullptr;
  for (int each : {kind, llvm::to_underlying(CompletionItemKind::Value),
                   llvm::to_underlying(CompletionItemKind::Text)})
    if (known ? llvm::is_contained(*known, json::Value(each))
              : each <= llvm::to_underlying(CompletionItemKind::Reference))
      return each;
  return std::nullopt;
}

static Expected<json::Value> onCompletion(Request &request) {
  constexpr int snippetFormat = 2;
  OpenFile &file = *request.file;
  Completions completions =
      complete(file.analysis, request.offset, file.getIdeOptions());
  bool takesSnippets = request.client.supports(
      "textDocument.completion.completionItem.snippetSupport");
  // A list that opens by itself after each loop's `} ` would be in the way.
  const json::Object *context = request.params.getObject("context");
  if (context && context->getString("triggerCharacter") == " " &&
      file.document.getText().take_front(request.offset).ends_with("} "))
    completions.items.clear();
  // A dash starts a flag in a comment, and an arrow or a number elsewhere.
  if (context && context->getString("triggerCharacter") == "-" &&
      !findCommentAt(file.document, request.offset))
    completions.items.clear();

  json::Value range = file.encodeRange(completions.replaced);
  const json::Value *knownKinds = request.client.getCapability(
      "textDocument.completion.completionItemKind.valueSet");
  json::Array items;
  for (auto [rank, item] : llvm::enumerate(completions.items)) {
    json::Object object{{"label", makeString(item.label)},
                        {"sortText", llvm::formatv("{0,0+6}", rank)}};
    if (std::optional<int> kind = fitKind(encodeKind(item.kind), knownKinds))
      object["kind"] = *kind;
    if (!item.detail.empty())
      object["detail"] = makeString(item.detail);
    if (!item.documentation.empty())
      object["documentation"] = encodeMarkdown(
          request.client,
          "textDocument.completion.completionItem.documentationFormat",
          item.documentation);
    StringRef text = item.text.empty() ? item.label : item.text;
    if (!item.text.empty())
      object["filterText"] = makeString(text);
    if (takesSnippets && !item.snippet.empty()) {
      text = item.snippet;
      object["insertTextFormat"] = snippetFormat;
    }
    object["textEdit"] =
        json::Object{{"range", range}, {"newText", makeString(text)}};
    items.push_back(std::move(object));
  }
  json::Object list{{"isIncomplete", false}};
  list["items"] = std::move(items);
  return list;
}

static Expected<json::Value> onConvertToBytecode(Request &request) {
  OpenFile *file = request.file;
  Expected<std::string> bytecode =
      convertToBytecode(file->analysis.getParser(), file->document,
                        file->path.empty() ? file->uri : file->path);
  if (!bytecode)
    return bytecode.takeError();
  return json::Object{{"output", llvm::encodeBase64(*bytecode)}};
}

static Expected<json::Value> onConvertFromBytecode(Request &request) {
  // LLVM's extension for VS Code gives the file a scheme of its own.
  StringRef uri = request.params.getString("uri").value_or("");
  std::string path = getPathOfURI(("file:" + uri.split(':').second).str());
  if (!llvm::sys::fs::is_regular_file(path))
    return makeError(ErrorCode::InvalidParams, "'" + uri + "' is not a file");
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return llvm::createFileError(path, buffer.getError());
  Expected<std::string> text = convertFromBytecode(request.registry, **buffer);
  if (!text)
    return text.takeError();
  return json::Object{{"output", makeString(*text)}};
}

ArrayRef<RequestHandler> loopmap::getLanguageRequests() {
  using enum RequestHandler::Needs;
  static const RequestHandler handlers[] = {
      {"textDocument/hover", Position, onHover},
      {"textDocument/signatureHelp", Position, onSignatureHelp},
      {"textDocument/definition", Position, onDefinition},
      {"textDocument/references", Position, onReferences},
      {"textDocument/documentHighlight", Position, onHighlight},
      {"textDocument/prepareRename", Position, onPrepareRename},
      {"textDocument/rename", Position, onRename},
      {"textDocument/completion", Position, onCompletion},
      {"textDocument/foldingRange", File, onFoldingRanges},

      {"mlir/convertToBytecode", File, onConvertToBytecode},
      {"mlir/convertFromBytecode", Nothing, onConvertFromBytecode},
  };
  return handlers;
}
