#include "judge/spec.h"

#include <algorithm>
#include <sstream>

namespace flawline {
namespace {

constexpr int kMaxRules = 10'000;
constexpr double kLargest = 1e15;  // of any limit: a square of 30 m, in square micrometres
constexpr double kMegapixel = 1e6;

std::vector<std::string> read_lines(const FieldReader& group, const char* name) {
  std::vector<std::string> lines;
  std::istringstream stream(group.has(name) ? group.string(name) : "");
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

template <size_t kCount>
size_t index_of(const std::string& name, const std::array<const char*, kCount>& names) {
  const size_t index = std::find(names.begin(), names.end(), name) - names.begin();
  require<RecipeError>(index < kCount, "a rule names '", name, "', which is not known");
  return index;
}

// All of them, if none is named.
template <size_t kCount>
std::bitset<kCount> read_set(const FieldReader& rule, const char* field,
                             const std::array<const char*, kCount>& names) {
  std::bitset<kCount> set;
  for (const std::string& name : read_lines(rule, field)) set.set(index_of(name, names));
  return set.any() ? set : set.set();
}

std::vector<Bound> read_bounds(const FieldReader& group, const std::string& prefix) {
  std::vector<Bound> bounds;
  for (const Measure& measure : measures()) {
    const std::string name = prefix + measure.name;
    if (group.has(name)) bounds.push_back({&measure, group.number(name, 0, kLargest)});
  }
  return bounds;
}

Rule read_rule(const FieldReader& fields, const Spec& spec) {
  Rule rule;
  rule.name = fields.string("name");
  rule.grade = fields.integer("grade", 0, static_cast<int>(spec.grades.size()) - 1);
  rule.subject = {fields.integer("zone", -1, spec.zones.count() - 1),
                  read_set(fields, "kinds", kKindNames),
                  read_set(fields, "shapes", kShapeNames),
                  fields.integer("polarity", -1, 1),
                  read_lines(fields, "labels"),
                  read_bounds(fields, "from/"),
                  read_bounds(fields, "up_to/"),
                  fields.string("one"),
                  fields.string("many")};
  rule.test = static_cast<Test>(index_of(fields.string("test"), kTestNames));
  if (rule.test == Test::kEach || fields.has("measure"))
    rule.measure = &measure_named(fields.string("measure"));
  rule.limit = fields.number("limit", 0, kLargest);
  rule.unit = fields.string("unit");
  rule.unit_size = fields.number("unit_size", 1, kLargest);
  rule.metric = fields.integer("metric", 0, 1);
  rule.circle = fields.number("circle", 0, kLargest);
  rule.circle_share = fields.number("circle_share", 0, 1);
  rule.only_if = read_bounds(fields, "only_if/");
  rule.finest = read_bounds(fields, "finest/");
  return rule;
}

// A Limit is shorthand for up to four rules on one kind, named as on the command line.
void add_limit(const FieldReader& limit, size_t kind, std::vector<Rule>& rules) {
  Rule whole_kind;
  whole_kind.subject.kinds.set(kind);
  whole_kind.subject.shapes.set();
  whole_kind.subject.dust_only = static_cast<Kind>(kind) == Kind::kSpeck;
  whole_kind.subject.one = noun_of(static_cast<Kind>(kind));
  whole_kind.subject.many =
      whole_kind.subject.one + (static_cast<Kind>(kind) == Kind::kScratch ? "es" : "s");
  Rule counted = whole_kind;
  counted.subject.from = read_bounds(limit, "min_");
  for (const auto& [measure, length] : counted.subject.from) {
    const std::string words = text(" of ", length, measure->metric ? " um" : " px", " or more");
    counted.subject.one += words;
    counted.subject.many += words;
  }
  const auto add = [&](Rule rule, const std::string& key, Test test, const Measure* measure,
                       const char* unit, double unit_size) {
    if (!limit.has(key)) return;
    rule.name = text(kKindNames[kind], ".", key);
    rule.test = test;
    rule.measure = measure;
    rule.limit = limit.number(key, 0, kLargest);
    rule.unit = unit;
    rule.unit_size = unit_size;
    rules.push_back(std::move(rule));
  };
  add(whole_kind, "max_length_px", Test::kEach, &measure_named("length_px"), "px", 1);
  add(whole_kind, "max_length_um", Test::kEach, &measure_named("length_um"), "um", 1);
  add(counted, "max_count", Test::kSum, nullptr, "", 1);
  add(counted, "max_per_megapixel", Test::kDensity, nullptr, "per megapixel", kMegapixel);
}

bool is_metric(const Rule& rule) {
  bool metric = rule.metric || (rule.measure && rule.measure->metric);
  for (const auto* bounds :
       {&rule.subject.from, &rule.subject.up_to, &rule.only_if, &rule.finest}) {
    for (const Bound& bound : *bounds) metric |= bound.measure->metric;
  }
  return metric;
}

}  // namespace

Sight Sight::read(const FieldReader& recipe) {
  return {PixelSize::read(recipe), recipe.number("min_contrast", 0),
          recipe.integer("polarity", -1, 1), recipe.number("min_coverage", 0.01, 1),
          read_lines(recipe, "taught/classes")};
}

std::string noun_of(Kind kind) {
  return text(kKindNames[static_cast<int>(kind)], kind == Kind::kPattern ? " defect" : "");
}

ZoneSet Spec::limited_zones() const {
  ZoneSet limited = 0;
  for (const Rule& rule : rules) {
    if (rule.test != Test::kAllow && rule.subject.zone >= 0)
      limited |= ZoneSet{1} << rule.subject.zone;
  }
  return limited;
}

Spec Spec::read(const FieldReader& recipe) {
  Spec spec;
  const FieldReader fields = recipe.group("spec");
  if (fields.has("rule_count")) {
    if (auto named = read_lines(fields, "grades"); !named.empty()) spec.grades = std::move(named);
    spec.passing_grades = fields.integer("passing_grades", 1, static_cast<int>(spec.grades.size()));
    spec.zones = Zones(fields);
    const int count = fields.integer("rule_count", 0, kMaxRules);
    for (int k = 0; k < count; ++k)
      spec.rules.push_back(read_rule(fields.group(text("rules/", k)), spec));
  } else {
    for (size_t kind = 0; kind < kKindNames.size(); ++kind)
      add_limit(recipe.group("limits").group(kKindNames[kind]), kind, spec.rules);
  }
  if (recipe.has("pixel_size_um")) return spec;
  const char* const needs = " is in micrometres or millimetres, so the recipe needs pixel_size_um";
  require<RecipeError>(!spec.zones.is_metric(), "a distance from the edge", needs);
  for (const Rule& rule : spec.rules)
    require<RecipeError>(!is_metric(rule), "the rule ", rule.name, needs);
  return spec;
}

}  // namespace flawline
