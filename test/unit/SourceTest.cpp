//===- SourceTest.cpp - Lines, units and parsing --------------------------===//

#include "test/unit/Support.h"

#include <gmock/gmock.h>

#include <random>

using namespace loopmap;
using namespace loopmap::test;
using testing::ElementsAre;
using testing::IsEmpty;

/// Each finding of each unit, as `rule@line:text`.
static std::vector<std::string> parseUnits(StringRef text) {
  Document document(text.str());
  Parser parser(getRegistry());
  std::vector<std::string> result;
  for (const Unit &unit : document.getUnits()) {
    ParsedUnit parsed = parser.parseUnit(document, unit);
    for (const Finding &finding : parsed.getFindings()) {
      TextRange range = parsed.getLayout().toDocument(finding.range);
      result.push_back(llvm::formatv(
          "{0}@{1}:{2}", finding.rule,
          document.getLines().getLine(range.begin) + 1, range.in(text)));
    }
  }
  return result;
}

static bool isValidAt(StringRef text, StringRef marker) {
  Document document(text.str());
  return Parser(getRegistry())
      .parseUnit(document, *document.findUnit(text.find(marker)))
      .isValid();
}

static std::string repeat(StringRef text, size_t count) {
  return llvm::join(std::vector<StringRef>(count, text), "");
}

TEST(LineIndex, CountsColumnsInEachUnit) {
  StringRef text = "a\r\n\u00e9\U0001F600\xE9x\rb\n";
  LineIndex lines(text);
  size_t x = text.find('x');
  EXPECT_EQ(lines.getLineCount(), 4U);
  for (auto [unit, column] : {std::pair(ColumnUnit::Byte, 7U),
                              {ColumnUnit::CodePoint, 3U},
                              {ColumnUnit::Utf16, 4U}}) {
    EXPECT_EQ(lines.getPosition(x, unit), (LineColumn{1, column}));
    EXPECT_EQ(lines.getOffset({1, column}, unit), x);
    EXPECT_EQ(lines.getOffset({0, 9}, unit), 1U);
    EXPECT_EQ(lines.getOffset({9, 0}, unit), text.size());
  }
}

TEST(ParsedUnit, GivesRangesAndNames) {
  ParsedUnit unit = parse(R"(func.func @f(%a: i32 loc("x":9:9)) {
    %r:2, %s = "x.y"(%a) : (i32) -> (i32, i32, i32) loc("x":1:1)
    return
  })");
  ASSERT_TRUE(unit.isValid());
  Operation *op = &findOps<func::FuncOp>(unit)[0].front().front();
  EXPECT_EQ(unit.getName(op->getOperand(0)), "%a");
  EXPECT_EQ(unit.getName(op->getResult(1)), "%r#1");
  EXPECT_EQ(unit.getName(op->getResult(2)), "%s");
  EXPECT_EQ(unit.getNameRange(op).in(unit.getText()), "\"x.y\"");
  EXPECT_EQ(unit.findRange(op->getLoc()), unit.getNameRange(op));
  EXPECT_EQ(unit.getRange(op).in(unit.getText()),
            R"(%r:2, %s = "x.y"(%a) : (i32) -> (i32, i32, i32) loc("x":1:1))");
}

static constexpr llvm::StringLiteral program =
    R"(#map = affine_map<(d0) -> (d0)>
!row = memref<4xf32, #map>
module attributes {gpu.container_module} {
  memref.global "private" constant @table : memref<2xi32> = dense<[1, 2]>
  gpu.module @kernels {
    gpu.func @kernel(%m: !row) kernel {
      gpu.return
    }
  }
  func.func @callee(%m: !row) {
    %t = memref.get_global @table : memref<2xi32>
    return loc(#here)
  }
  func.func @caller(%m: !row, %n: index) {
    call @callee(%m) : (!row) -> ()
    gpu.launch_func @kernels::@kernel blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%m : !row)
    return
  }
} loc(#here)
#here = loc("a.py":1:1)
// -----
"builtin.module"() ({
  "func.func"() <{function_type = (i1) -> (), sym_name = "g"}> ({
  ^bb0(%b: i1):
    "func.return"() : () -> ()
  }) : () -> ()
  func.func @h(%b: i1) { call @g(%b) : (i1) -> () return }
}) : () -> ()
)";

static std::string editProgram(StringRef from, StringRef to) {
  size_t at = program.find(from);
  return applyEdits(program, {{{at, at + from.size()}, to.str()}});
}

TEST(Units, BorrowWhatTheyName) {
  EXPECT_THAT(parseUnits(program), IsEmpty());
  EXPECT_THAT(parseUnits(editProgram("@callee(%m: !row", "@callee(%m: i1")),
              ElementsAre("syntax@15:call"));
  EXPECT_THAT(parseUnits(editProgram("@kernel(", "@other(")),
              ElementsAre("syntax@16:gpu.launch_func"));
  EXPECT_THAT(parseUnits(editProgram("\"g\"", "\"h\"")),
              ElementsAre("syntax@27:func.func"));
}

TEST(Units, AnErrorCostsOneUnit) {
  for (auto [from, to] : {std::pair("@callee(%m: !row)", "@callee(%m: !row"),
                          {"@callee(%m: !row) {", "@callee(%m: !row)"},
                          {"loc(#here)\n  }", "loc(#here)"},
                          {"    return loc", "    }\n    return loc"},
                          {"  func.func @caller", "  fu\n  func.func @caller"},
                          {"} loc(#here)", ""},
                          {"dense<[1, 2]>", "dense<[1, 2"}}) {
    std::string text = editProgram(from, to);
    EXPECT_THAT(parseUnits(text), testing::SizeIs(1)) << text;
    EXPECT_TRUE(isValidAt(text, "call @callee")) << text;
  }
  EXPECT_THAT(parseUnits(editProgram("-> (d0)>", "-> (d9)>")),
              ElementsAre("syntax@1:d9"));
}

TEST(Units, AFunctionMayNotDefineAnOuterValueAgain) {
  std::string outer = "%b, %a:2 = \"x.y\"() : () -> (i8, i8, i8)\n";
  std::string function = "func.func @f(%a: i8) {\n  return\n}\n";
  EXPECT_THAT(parseUnits(outer + function), ElementsAre("syntax@2:%a"));
  EXPECT_THAT(parseUnits(function + outer), IsEmpty());
  EXPECT_THAT(parseUnits(outer + "func.func private @f(%a: i8)"), IsEmpty());
  EXPECT_THAT(parseUnits("module {\n" + outer + "}\n" + function), IsEmpty());
}

TEST(Units, AnErrorMarksAWholeCharacter) {
  EXPECT_THAT(parseUnits("\U0001F600 x"), ElementsAre("syntax@1:\U0001F600"));
}

TEST(Units, IndentationDoesNotSplitBalancedBraces) {
  EXPECT_THAT(
      parseUnits(
          "  func.func @f() {\nbuiltin.module {\nfunc.func private @g()\n"
          "}\nreturn\n}\n"),
      IsEmpty());
}

TEST(Units, ForallBringsTheTransformScript) {
  Document document(R"(
    func.func @f() { scf.forall (%i) in (4) {} return }
    module attributes {transform.with_named_sequence} {
      transform.named_sequence @s(%f: !transform.any_op {transform.consumed}) {
        transform.gpu.map_forall_to_blocks %f generate_gpu_launch
            : (!transform.any_op) -> !transform.any_op
        transform.yield
      }
    })");
  ParsedUnit unit =
      Parser(getRegistry()).parseUnit(document, document.getUnits()[0]);
  EXPECT_TRUE(unit.isValid());
  EXPECT_EQ(unit.getOps().size(), 1U);
  EXPECT_TRUE(unit.getText().contains("transform.gpu.map_forall_to_blocks"));
}

TEST(Units, LargeConstantsAreNotBorrowed) {
  std::string value = "dense<\"0x" + repeat("00", 200000) + "\">";
  Document document(
      "#big = " + value + " : tensor<200000xi8>\n" +
      "memref.global @g : memref<200000xi8> = " + value +
      "\nfunc.func @f() {\n  %g = memref.get_global @g : memref<200000xi8>\n"
      "  %c = arith.constant #big\n  return\n}\n");
  ParsedUnit unit =
      Parser(getRegistry()).parseUnit(document, document.getUnits().back());
  EXPECT_TRUE(unit.isValid());
  EXPECT_LT(unit.getText().size(), 500U);
}

TEST(Units, ALargeConstantIsApartFromItsFunction) {
  auto write = [](StringRef type, StringRef last) {
    return ("func.func @f() {\n  %c = arith.constant dense<[" +
            repeat("1, ", 99999) + "2]> : " + type + "\n  " + last + "\n}\n")
        .str();
  };
  std::string text = write("tensor<100000xi8>", "return");
  EXPECT_THAT(parseUnits(text), IsEmpty());
  EXPECT_THAT(parseUnits(write("tensor<100000xi8>", "return %d : i1")),
              ElementsAre("syntax@3:%d"));
  EXPECT_THAT(parseUnits(write("tensor<99xi8>", "return")),
              ElementsAre(testing::StartsWith("syntax@2:")));

  Document document(text);
  ASSERT_EQ(document.getUnits().size(), 2U);
  EXPECT_LT(document.getUnitTable().getLayout(document.getUnits()[0]).size(),
            200U);
  uint64_t key = document.getUnits()[1].key;
  size_t name = text.find("%c"), element = text.find("2]");
  document.replace({name, name + 2}, "%e");
  EXPECT_EQ(document.getUnits()[1].key, key);
  document.replace({element, element + 1}, "3");
  EXPECT_NE(document.getUnits()[1].key, key);
}

TEST(Units, OnlySoundLocationsGoUnparsed) {
  auto isSkipped = [](StringRef text) {
    return llvm::all_of(Document(text.str()).getUnits(),
                        [](const Unit &unit) { return unit.isPlainlyValid; });
  };
  StringRef sound = "#loc1 = loc(\"a b.py\":1:2)\n#loc2 = loc(\"é\":30:0)\n";
  EXPECT_TRUE(isSkipped(sound));
  EXPECT_THAT(parseUnits(sound), IsEmpty());
  for (StringRef broken :
       {R"(#loc1 = loc("a":1:2) #loc1 = loc("a":1:3))",
        R"(#loc1 = loc("a\q":1:2))", R"(#loc1 = loc("a":99999999999:2))",
        R"(#loc1 = loc("a":1:))", R"(#loc1 = loc("a":1:2)))"}) {
    EXPECT_FALSE(isSkipped(broken)) << broken.str();
    EXPECT_THAT(parseUnits(broken), testing::SizeIs(1)) << broken.str();
  }
}

TEST(Scanner, AnyNumberOfPartsGivesTheSameItems) {
  auto describe = [](const std::vector<Item> &items) {
    return llvm::map_to_vector(items, [](const Item &item) {
      return std::tuple(item.range.begin, item.range.end, item.lookahead,
                        item.kind, item.hash);
    });
  };
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::string text = repeat(program, 2);
    for (int cuts = round % 4; cuts > 0; --cuts)
      text.erase(random() % text.size(), random() % 30);
    ASSERT_EQ(describe(scanText(text, 2 + random() % 12)),
              describe(scanText(text, 1)))
        << text;
  }
}

TEST(Units, RefuseInputPastTheLimits) {
  EXPECT_THAT(parseUnits("#a = " + repeat("[", 7000) + repeat("]", 7000)),
              ElementsAre("input-limit@1:["));
  EXPECT_THAT(parseUnits(repeat("module {", 4000) + repeat("}", 4000)),
              ElementsAre("input-limit@1:module"));
  EXPECT_THAT(
      parseUnits("#a = affine_map<(d0) -> (" + repeat("d0 + ", 32000) + "1)>"),
      ElementsAre("input-limit@1:+"));
  EXPECT_THAT(parseUnits("#a = " + repeat("[", 499) + repeat("]", 499)),
              IsEmpty());
}

TEST(Document, AnEditEqualsAFreshScan) {
  auto describe = [](const Document &document) {
    std::vector<std::tuple<uint64_t, size_t, std::string>> units;
    for (const Unit &unit : document.getUnits()) {
      UnitLayout layout = document.getUnitTable().getLayout(unit);
      units.emplace_back(unit.key, layout.getSegments().back().source.end,
                         layout.buildText(document.getText()));
    }
    std::vector<TextRange> lines;
    lines.reserve(document.getLines().getLineCount());
    for (size_t i = 0; i < document.getLines().getLineCount(); ++i)
      lines.push_back(document.getLines().getLineRange(i));
    return std::tuple(units, lines, document.getSlashPairs().vec());
  };
  StringRef insertions[] = {"",
                            " ",
                            "\n",
                            "\r",
                            "{",
                            "}",
                            "(",
                            ")",
                            "\"",
                            "/",
                            "//",
                            "=",
                            "x",
                            "#map",
                            "@g",
                            "\n%m = a.b\n",
                            "{-#",
                            "#-}",
                            "\n// -----\n",
                            "\n#map = 1\n",
                            "\nmodule {\n",
                            "func.func @callee() {"};
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    Document document(program.str());
    for (int edit = 0; edit < 10; ++edit) {
      size_t size = document.getText().size(), begin = random() % (size + 1);
      size_t length = random() % 2 ? 0 : random() % 12;
      document.replace({begin, std::min(size, begin + length)},
                       insertions[random() % std::size(insertions)]);
      ASSERT_EQ(describe(document),
                describe(Document(document.getText().str())))
          << document.getText().str();
    }
  }
}
