#include "judge/grading.h"

#include <algorithm>
#include <map>

#include "judge/checks.h"

namespace flawline {
namespace {

bool is_taught(const std::string& label, const Sight& sight) {
  return std::count(sight.classes.begin(), sight.classes.end(), label) > 0;
}

// Which defects each rule is about.
class Sorting {
 public:
  Sorting(const Spec& spec, const Part& part)
      : subjects(spec.rules.size()), lacks(spec.rules.size()), spec_(spec), part_(part) {}

  // Returns whether rules cover the defect in every one of its places.
  bool add(const Defect& defect, uint32_t index, const std::vector<ZoneSet>& places) {
    const ZoneSet touched = union_of(places);
    has_classes = has_classes || is_taught(defect.label, part_);
    // Each of these holds the zones of the rules that fit the defect in that way.
    Reach inside, too_small, too_large;
    for (size_t r = 0; r < spec_.rules.size(); ++r) {
      const int zone = spec_.rules[r].subject.zone;
      if (zone >= 0 && !(touched >> zone & 1)) continue;
      const Fit found = fit(r, defect);
      // Only a rule that names it vouches for what is unknown.
      if (defect.label == kUnknown && spec_.rules[r].subject.labels.empty()) {
        if (found == Fit::kSubject) subjects[r].push_back(index);
        continue;
      }
      switch (found) {
        case Fit::kSubject:
          subjects[r].push_back(index);
          [[fallthrough]];
        case Fit::kUnknown:
          inside.add(zone);
          break;
        case Fit::kTooSmall:
          too_small.add(zone);
          break;
        case Fit::kTooLarge:
          too_large.add(zone);
          break;
        case Fit::kOther:
          break;
      }
    }
    if (defect.label == kNuisance) return true;
    // Too small to count is allowed. A size that falls between two rules is not.
    return std::all_of(places.begin(), places.end(), [&](ZoneSet place) {
      return inside.holds(place) || (too_small.holds(place) && !too_large.holds(place));
    });
  }

  std::vector<std::vector<uint32_t>> subjects;
  std::vector<const char*> lacks;  // what a rule needs to know of a defect, but cannot
  bool has_classes = false;        // some defect is of a taught class

 private:
  enum class Fit { kOther, kTooSmall, kTooLarge, kUnknown, kSubject };

  struct Reach {
    bool everywhere = false;
    ZoneSet zones = 0;

    void add(int zone) { zone < 0 ? void(everywhere = true) : void(zones |= ZoneSet{1} << zone); }
    bool holds(ZoneSet place) const { return everywhere || (zones & place); }
  };

  Fit fit(size_t r, const Defect& defect) {
    const Rule& rule = spec_.rules[r];
    const Subject& subject = rule.subject;
    if (!subject.kinds[static_cast<int>(defect.kind)]) return Fit::kOther;
    if (!subject.shapes[static_cast<int>(defect.shape)]) return Fit::kOther;
    if (subject.polarity * as_stored(defect.contrast) < 0) return Fit::kOther;
    const auto& labels = subject.labels;
    // Only a rule that names it counts a nuisance.
    if (defect.label == kNuisance && labels.empty()) return Fit::kOther;
    if (subject.dust_only && !defect.label.empty() && defect.label != noun_of(Kind::kSpeck))
      return Fit::kOther;
    const bool lacks_label = !labels.empty() && defect.label.empty();
    if (!labels.empty() && !lacks_label && !std::count(labels.begin(), labels.end(), defect.label))
      return Fit::kOther;

    const char* lacking = subject.polarity && std::isnan(defect.contrast) ? "contrast" : nullptr;
    const auto size = [&](const Measure* measure) {
      const double value = measure->of(defect, part_.pixel);
      if (std::isnan(value)) lacking = measure->words;
      return value;
    };
    for (const Bound& bound : subject.up_to) {
      if (size(bound.measure) > bound.value) return lacks_label ? Fit::kOther : Fit::kTooLarge;
    }
    for (const Bound& bound : subject.from) {
      if (size(bound.measure) < bound.value) return lacks_label ? Fit::kOther : Fit::kTooSmall;
    }
    if (rule.measure) size(rule.measure);
    if (lacks_label) lacking = "taught label";
    if (!lacking) return Fit::kSubject;
    lacks[r] = lacking;
    // A rule for a label cannot vouch for a defect that has none.
    return lacks_label ? Fit::kOther : Fit::kUnknown;
  }

  const Spec& spec_;
  const Part& part_;
};

// A recipe resolves one pixel and one grey level, and nothing finer.
std::string finer_than_seen(const Bound& bound, const Sight& sight) {
  const auto& [measure, size] = bound;
  const PixelSize& pixel = sight.pixel;
  const double resolved = measure->power == 0   ? std::max(sight.min_contrast, 1.0)
                          : !measure->metric    ? 1
                          : measure->power == 1 ? std::max(pixel.x, pixel.y)
                                                : pixel.x * pixel.y;
  if (as_stored(size) >= as_stored(resolved)) return "";
  if (measure->power == 0) return text("its contrast is ", size, ", and the least is ", resolved);
  const char* unit = !measure->metric ? " px" : measure->power == 1 ? " um" : " um2";
  return text("its ", measure->words, " is ", size, unit, ", and a pixel is ", resolved, unit);
}

// The first of the rule's labels that no defect can ever get, or null.
const std::string* impossible_label(const Rule& rule, const Sight& sight) {
  for (const std::string& label : rule.subject.labels) {
    const bool is_kind = std::count(kKindNames.begin(), kKindNames.end(), label) > 0;
    if (!is_taught(label, sight) && !is_kind && label != kNuisance && label != kUnknown)
      return &label;
  }
  return nullptr;
}

// Why a part that breaks no limit of this rule may still not meet it. Empty if it does.
std::string doubt_about(const Rule& rule, const char* lacks, bool has_classes, const Part& part) {
  const auto about = [&](const auto&... words) { return text("the rule '", rule.name, words...); };
  if (rule.test == Test::kAllow) return "";
  for (const Bound& bound : rule.finest) {
    const std::string finer = finer_than_seen(bound, part);
    if (!finer.empty()) return about("' is finer than the recipe can see: ", finer);
  }
  if (rule.subject.polarity * part.polarity < 0)
    return about("' is for a polarity that the recipe does not look for");
  // The defects that it means may be here, under another name.
  if (const std::string* label = has_classes ? impossible_label(rule, part) : nullptr)
    return about("' is for the label '", *label, "', which the recipe was not taught");
  return lacks ? about("' needs a ", lacks, " that a defect lacks") : "";
}

std::vector<std::string> unanswered(const Spec& spec, const Sorting& sorting, const Part& part) {
  std::vector<std::string> doubts;
  for (size_t r = 0; r < spec.rules.size(); ++r) {
    const Rule& rule = spec.rules[r];
    const std::string doubt = doubt_about(rule, sorting.lacks[r], sorting.has_classes, part);
    // One for a rule is enough, however many grades it has.
    const auto same_rule = [&](const std::string& told) {
      return told.rfind(text("the rule '", rule.name, "'"), 0) == 0;
    };
    if (!doubt.empty() && std::none_of(doubts.begin(), doubts.end(), same_rule))
      doubts.push_back(doubt);
  }
  const ZoneSet limited = spec.limited_zones();
  for (int zone = 0; part.area_px > 0 && zone < spec.zones.count(); ++zone) {
    if (limited >> zone & 1 && spec.zones.area_px(zone, part) <= 0)
      doubts.push_back(text("nothing of the zone '", spec.zones.name(zone), "' is in the image"));
  }
  return doubts;
}

Violation not_covered(std::vector<uint32_t> indices, const std::vector<Defect>& defects) {
  const Defect& first = defects[indices[0]];
  Violation violation;
  violation.rule = "no rule covers the defect";
  violation.measured = static_cast<double>(indices.size());
  violation.sentence =
      text("no rule covers the ", noun_of(first.kind),
           first.label.empty() ? "" : " labelled " + first.label,
           " at x = ", static_cast<long>(first.x), ", y = ", static_cast<long>(first.y));
  if (indices.size() > 1) violation.sentence += text(", nor ", indices.size() - 1, " more");
  violation.defects = std::move(indices);
  return violation;
}

int first_zone(ZoneSet zones, int count) {
  for (int zone = 0; zone < count; ++zone) {
    if (zones >> zone & 1) return zone;
  }
  return -1;
}

}  // namespace

Grading grade_defects(const Spec& spec, const Part& part, std::vector<Defect>& defects) {
  Sorting sorting(spec, part);
  std::vector<uint32_t> uncovered;
  std::vector<ZoneSet> places;
  for (uint32_t k = 0; k < defects.size(); ++k) {
    Defect& defect = defects[k];
    spec.zones.find_places(defect, part, places);
    if (!sorting.add(defect, k, places)) uncovered.push_back(k);
    const int zone = first_zone(union_of(places), spec.zones.count());
    defect.zone = zone < 0 ? std::string() : spec.zones.name(zone);
    defect.rejected = false;
  }

  Grading grading;
  grading.unanswered = unanswered(spec, sorting, part);
  std::multimap<int, Violation, std::greater<>> by_grade;
  const int last_grade = static_cast<int>(spec.grades.size()) - 1;
  if (!uncovered.empty()) by_grade.emplace(last_grade, not_covered(std::move(uncovered), defects));
  for (size_t r = 0; r < spec.rules.size(); ++r) {
    const Rule& rule = spec.rules[r];
    auto violation = check(rule, sorting.subjects[r], defects, spec.zones, part);
    if (!violation) continue;
    violation->rule = rule.name;
    violation->limit = rule.limit;
    violation->unit = rule.unit;
    if (rule.subject.zone >= 0) violation->zone = spec.zones.name(rule.subject.zone);
    if (last_grade > 0) violation->sentence += " for grade " + spec.grades[rule.grade];
    by_grade.emplace(rule.grade, std::move(*violation));
  }

  // A defect in several zones is listed in the one whose rule it breaks worst.
  std::vector<bool> has_zone(defects.size());
  for (auto& [grade, violation] : by_grade) {
    grading.grade = std::max(grading.grade, grade + 1);
    violation.grade = spec.grades[grade];
    violation.fails = grade + 1 >= spec.passing_grades;
    for (const uint32_t k : violation.defects) {
      defects[k].rejected |= violation.fails;
      if (violation.zone.empty() || has_zone[k]) continue;
      defects[k].zone = violation.zone;
      has_zone[k] = true;
    }
    grading.violations.push_back(std::move(violation));
  }
  return grading;
}

}  // namespace flawline
