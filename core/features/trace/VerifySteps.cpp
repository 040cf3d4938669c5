//===- VerifySteps.cpp - Compares a function before and after a step ------===//

#include "core/features/trace/Tracer.h"

#include "core/text/syntax/SyntaxTree.h"

#include "llvm/ADT/SetVector.h"

using namespace loopmap;

/// The chunk that holds the function, since others may have one of its name. A
/// dump's header stays with it.
static TextRange findChunkOf(const Document &document,
                             const FunctionVersion &version) {
  size_t offset = version.census.range.begin;
  if (document.findDump(offset))
    return {0, document.getText().size()};
  return document.getChunks()[document.findUnit(offset)->chunk];
}

/// Adds the functions that `names` lacks, with their arguments' names.
static void readArgumentNames(StringRef text,
                              llvm::StringMap<SmallVector<StringRef>> &names) {
  SyntaxTree tree(text, SyntaxTree::Values::Unbound);
  for (const Statement &function : tree.all) {
    std::optional<size_t> symbol = tree.findSymbol(function);
    if (!symbol || !tree.getName(function).ends_with(".func") ||
        tree.isGeneric(function))
      continue;
    SmallVector<StringRef> own;
    for (size_t token : llvm::seq(*symbol, tree.skipGroup(*symbol + 1)))
      if (tree.tokens[token].kind == Token::ValueName)
        own.push_back(tree.spell(token).drop_front());
    names.try_emplace(tree.spell(*symbol).trim("@\""), std::move(own));
  }
}

/// The user's `NAME=VALUE`, with the names that a version has.
std::vector<std::string>
Tracer::renameArguments(const FunctionVersion &version) {
  std::vector<std::string> arguments = options.verify->arguments;
  if (arguments.empty())
    return arguments;
  if (argumentNames.empty())
    readArgumentNames(options.source, argumentNames);
  StringRef text =
      version.census.range.in(trace.texts[version.text].document->getText());
  llvm::StringMap<SmallVector<StringRef>> printed;
  readArgumentNames(text, printed);
  readArgumentNames(text, argumentNames);
  for (std::string &argument : arguments)
    for (auto [written, own] : llvm::zip(argumentNames[version.census.name],
                                         printed[version.census.name]))
      if (StringRef rest = StringRef(argument).ltrim('%');
          rest.consume_front(written) && rest.starts_with('=')) {
        argument = (own + rest).str();
        break;
      }
  return arguments;
}

VerifiedFunction Tracer::compare(const FunctionVersion &before,
                                 const FunctionVersion &after) {
  const Document &oldText = *trace.texts[before.text].document,
                 &newText = *trace.texts[after.text].document;
  TextRange oldChunk = findChunkOf(oldText, before),
            newChunk = findChunkOf(newText, after);
  Document reference(oldChunk.in(oldText.getText()).str()),
      changed(newChunk.in(newText.getText()).str());
  VerifyDocumentOptions own{.plan = options.check.plan,
                            .kernels = &changed,
                            .proves = &before != &after,
                            .run = *options.verify};
  own.run.function = after.census.name;
  own.run.arguments = renameArguments(before);
  own.run.comparesVersions = true;
  VerifiedDocument verified =
      verifyDocument(checker.getParser(), reference, own);
  if (verified.functions.empty()) {
    llvm::append_range(verified.findings, verified.kernelFindings);
    return {.message = verified.findings.empty()
                           ? "it is no function that can be called"
                           : verified.findings.front().message};
  }
  VerifiedFunction result = std::move(verified.functions.front());
  result.range.begin += (result.isInKernels ? newChunk : oldChunk).begin;
  if (result.verdict == VerifyVerdict::BadArgument)
    trace.badArgument = result.message;
  else
    argumentsFit = true;
  return result;
}

static std::string describeEvidence(const VerifiedFunction &same) {
  const std::optional<EqualityProof> &proof = same.proof;
  if (proof && proof->holds)
    return "proven for " + proof->scope +
           (proof->assumes.empty()
                ? ""
                : ", if " + llvm::join(proof->assumes, " and "));
  std::string text = "tested";
  if (same.launches != 0 && !same.caveats.empty())
    text += " (" + llvm::join(same.caveats, "; ") + ")";
  return proof ? text + "; not proven, as " + proof->obstacle : text;
}

void Tracer::verify(const FunctionVersion &version, size_t index) {
  FunctionHistory &history = histories.find(version.key)->second;
  TraceStep &step = trace.steps[index];
  auto note = [&](StepComparison comparison, const std::string &remark) {
    step.comparison = std::max(step.comparison, comparison);
    step.remarks.push_back("@" + version.census.name + " " + remark);
  };
  auto runsAlone = [&](const FunctionVersion &each) {
    return compare(each, each).verdict == VerifyVerdict::Same;
  };
  auto advance = [&](bool runs) {
    history.reference = &version;
    history.referenceRuns = runs;
    history.uncompared.clear();
  };

  const FunctionVersion &reference = *history.reference;
  VerifiedFunction result = compare(reference, version);
  if (result.verdict == VerifyVerdict::Same) {
    bool isProven = result.proof && result.proof->holds;
    note(isProven ? StepComparison::Proven : StepComparison::Tested,
         "computes the same: " + describeEvidence(result));
    acquit(index, version.key, [](const Suspect &suspect) {
      return suspect.evidence == Suspect::Results;
    });
    return advance(true);
  }
  // A version that cannot run, or a faulty one, gives way to the next.
  if (!history.referenceRuns) {
    VerifiedFunction alone = compare(reference, reference);
    history.referenceRuns = alone.verdict == VerifyVerdict::Same;
    if (!history.referenceRuns) {
      note(StepComparison::NotCompared,
           "cannot be compared, as it could not be run before: " +
               alone.message);
      return advance(false);
    }
  }
  if (result.verdict >= VerifyVerdict::CannotRun ||
      result.verdict == VerifyVerdict::LeftOnHost) {
    note(StepComparison::NotCompared, "cannot be compared: " + result.message);
    // After a change of its signature, later versions compare with this one.
    return runsAlone(version) ? advance(true)
                              : history.uncompared.push_back(index);
  }
  step.comparison = StepComparison::Different;
  Suspect &suspect = blame(
      index, {history.latest, &version}, getVerdictName(result.verdict).str(),
      "the function no longer computes what it did: " + result.message +
          (result.inputs.empty() ? "" : ", with " + result.inputs),
      "leave the pass out or change its options, and report it to its authors "
      "with this diff",
      findOrigin(result.isInKernels ? version.text : reference.text,
                 result.range.begin));
  suspect.evidence = Suspect::Results;
  llvm::append_range(suspect.culprit.otherSuspects, history.uncompared);
}

void Tracer::verifyStep(ArrayRef<FunctionChange> changes, size_t index) {
  TraceStep &step = trace.steps[index];
  // A later op of a script may yet mend what an earlier one did.
  if (llvm::any_of(suspects, [&](const Suspect &suspect) {
        return suspect.culprit.step <= index &&
               (step.op.empty() || suspect.culprit.step < scriptStart);
      })) {
    step.comparison = std::max(step.comparison, StepComparison::NotCompared);
    return;
  }
  llvm::StringMap<SmallVector<const FunctionChange *, 1>> users;
  SetVector<const FunctionChange *> affected;
  for (const FunctionChange &change : changes) {
    for (StringRef name : change.after->census.named)
      users[name].push_back(&change);
    if (change.hasOtherCode())
      affected.insert(&change);
  }
  for (size_t next = 0; next < affected.size(); ++next)
    affected.insert_range(users.lookup(affected[next]->after->census.name));

  for (const FunctionChange &change : changes) {
    const FunctionCensus &census = change.after->census;
    // A kernel in a gpu.module is run through the function that launches it.
    if (affected.contains(&change) && change.before &&
        (census.key == census.name || !users.contains(census.name)) &&
        (options.function.empty() || options.function == census.name) &&
        step.comparison != StepComparison::Different)
      verify(*change.after, index);
  }
  if (step.comparison == StepComparison::None) {
    step.comparison = StepComparison::NotCompared;
    step.remarks.emplace_back("no function of the step before runs the change");
  }
  if (step.comparison == StepComparison::NotCompared && step.unjudged.empty())
    step.unjudged = "results could not be compared";
}
