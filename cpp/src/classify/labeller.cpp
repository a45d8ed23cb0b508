#include "classify/labeller.h"

#include <utility>

namespace flawline::classify {
namespace {

void divide(Strengths& strengths, double by) {
  for (double* one : {&strengths.spot, &strengths.line, &strengths.area}) *one /= by;
}

}  // namespace

void label_by_kind(Defect& defect) { defect.label = kKindNames[static_cast<int>(defect.kind)]; }

Labeller::Labeller(const Classes& classes, Backbone backbone)
    : classes_(classes), backbone_(std::move(backbone)), viewer_(classes.viewing) {
  require(bool(backbone_), "the recipe was taught, so it needs an engine to run its backbone");
}

void Labeller::add(std::vector<Defect>& candidates) {
  for (Defect& defect : candidates) {
    divide(defect.strengths, classes_.reach);
    if (defect.kind == Kind::kChip || (defect.kind == Kind::kSpeck && !classes_.specks)) {
      label_by_kind(defect);
      if (defect.kind == Kind::kChip || defect.score() >= 1) labelled_.push_back(std::move(defect));
      continue;
    }
    viewer_.add(next_id_, defect.box, defect.path);
    waiting_.emplace(next_id_++, std::move(defect));
  }
}

Defect& Labeller::release(size_t id) {
  return labelled_.emplace_back(std::move(waiting_.extract(id).mapped()));
}

void Labeller::label(const Viewer::Batch& batch) {
  const size_t views = classes_.viewing.views(), traits = classes_.viewing.traits();
  std::vector<float> found(batch.ids.size() * views * classes_.features, NAN);
  backbone_(batch.views.data(), static_cast<int>(batch.ids.size() * views), found.data(),
            classes_.features);
  for (size_t k = 0; k < batch.ids.size(); ++k) {
    Defect& defect = release(batch.ids[k]);
    Naming naming =
        classes_.name(&found[k * views * classes_.features], &batch.traits[k * traits],
                      {defect.box, defect.score(), defect.contrast, defect.kind == Kind::kSpeck});
    defect.label = std::move(naming.label), defect.confidence = naming.confidence;
    divide(defect.strengths, 1 / naming.gain);
  }
}

std::vector<Defect> Labeller::take_labelled(const Scene& scene) {
  for (const size_t id : viewer_.cut(scene, [&](const Viewer::Batch& batch) { label(batch); })) {
    Defect& unseen = release(id);
    unseen.label = unseen.score() < 1 ? kNuisance : kUnknown, unseen.confidence = 0;
  }
  return std::exchange(labelled_, {});
}

}  // namespace flawline::classify
